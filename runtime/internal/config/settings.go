package config

import (
	"strings"
	"time"
)

// RoboticsBasisAge is the most that the robotics profile allows for Safety.MaxBasisAge (AWP-ROB-005).
const RoboticsBasisAge = 500 * time.Millisecond

func readSafety(t *table, hardware bool) Safety {
	s := Safety{
		SessionWatchdog:   t.milliseconds("session_watchdog_ms", 2000, 50, 600_000),
		CommandWatchdog:   t.milliseconds("command_watchdog_ms", 200, 2, 10_000),
		Lease:             t.milliseconds("lease_ms", 100, 10, 10_000),
		ServoHang:         t.milliseconds("servo_hang_ms", 0, 0, 600_000),
		Heartbeat:         t.milliseconds("heartbeat_ms", 1000, 100, 60_000),
		ApprovalTimeout:   t.milliseconds("approval_timeout_ms", 30_000, 100, 3_600_000),
		MaxActionDuration: t.milliseconds("max_action_duration_ms", 60_000, 100, 86_400_000),
		MaxBasisAge:       t.milliseconds("max_basis_age_ms", 500, 1, 10_000),
		RequireBasis:      t.flag("require_basis", hardware),
	}
	s.ReconnectWindow = t.milliseconds("reconnect_window_ms", 3000, 50, 3_600_000)
	if s.ReconnectWindow < s.SessionWatchdog {
		t.fail("reconnect_window_ms", "%d is shorter than session_watchdog_ms, %d", s.ReconnectWindow.Milliseconds(), s.SessionWatchdog.Milliseconds())
	}
	return s
}

func readAudit(t *table) Audit {
	audit := Audit{
		Payloads:    t.flag("payloads", false),
		Summary:     t.choice("frames", "each", "summary") == "summary",
		BudgetBytes: int64(t.whole("budget_mib", 1024, 1, 1<<30)) << 20,
		Retention:   time.Duration(t.between("retention_days", 30, 0.00001, 36500) * 24 * float64(time.Hour)),
		RedactPaths: t.texts("redact_paths", nil),
	}
	if audit.Summary && audit.Payloads {
		t.fail("frames", `a summary keeps no frame, so it cannot go with payloads = true`)
	}
	for _, path := range audit.RedactPaths {
		if !strings.HasPrefix(path, "/") {
			t.fail("redact_paths", `%q is not a JSON pointer such as "/task/content"`, path)
		}
	}
	return audit
}

func readRealtime(t *table, arms int) Realtime {
	r := Realtime{
		ServoPriority:   t.whole("servo_priority", 80, 0, 99),
		ControlPriority: t.whole("control_priority", 70, 0, 99),
		ServoCPUs:       get(t, "servo_cpus", "a list of CPU numbers", nil, listOf(asWhole(0, 1023))),
		EarlyWake:       time.Duration(t.whole("early_wake_us", 0, 0, 500)) * time.Microsecond,
		KeepCPUsAwake:   t.flag("keep_cpus_awake", false),
	}
	if len(r.ServoCPUs) != 0 && len(r.ServoCPUs) != arms {
		t.fail("servo_cpus", "lists %d CPUs for %d arms: give one for each arm, or none", len(r.ServoCPUs), arms)
	}
	return r
}
