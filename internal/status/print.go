package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/wire"
)

// page is the only way to the text, so that no value reaches a terminal unescaped.
type page struct{ table *tabwriter.Writer }

// row aligns its cells with those of the rows next to it.
func (p page) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable.Text(fmt.Sprint(cell))
	}
	fmt.Fprintln(p.table, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

func (p page) line(format string, values ...any) { p.row(fmt.Sprintf(format, values...)) }

// Text is the document for a person. Given an earlier one of the same instance, it adds the servos' rates since then.
func (d *Document) Text(earlier *Document) string {
	var text strings.Builder
	p := page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	p.line("%s at %s, %s, up %s", d.Name, d.URL, d.World.Mode, time.Duration(d.UptimeNS).Round(time.Second))
	p.row()
	for _, answer := range d.Answers {
		state := "not moving: "
		if answer.Moving {
			state = "moving: "
		}
		p.row(answer.Embodiment, state+answer.Text)
	}
	if warnings := d.warnings(); len(warnings) > 0 {
		p.row()
		for _, warning := range warnings {
			p.line("! %s", warning)
		}
	}
	d.printServos(p, earlier)
	d.printSensors(p)
	for _, session := range d.World.Sessions {
		d.printSession(p, session)
	}
	_ = p.table.Flush()
	return text.String()
}

func (d *Document) warnings() (all []string) {
	warn := func(applies bool, format string, values ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, values...))
		}
	}
	for _, arm := range d.Arms {
		warn(arm.Losses > 0, "%s has lost %d servo processes; the log says how", arm.ID, arm.Losses)
		warn(arm.AuditDropped > 0, "%d records of %s did not reach the audit log", arm.AuditDropped, arm.ID)
		warn(arm.ReportsDropped > 0, "%d reports of progress from %s were dropped while the gateway was behind", arm.ReportsDropped, arm.ID)
	}
	for _, camera := range d.Cameras {
		warn(camera.Stale, "camera %s is stale: %s", camera.ID, cmp.Or(camera.LastError, "it gives no pictures"))
		warn(camera.Damaged > 0, "camera %s has given %d damaged pictures", camera.ID, camera.Damaged)
	}
	for _, sensor := range d.Sensors {
		warn(sensor.Stale, "sensor %s is stale: %s", sensor.ID, cmp.Or(sensor.LastError, "it gives no samples"))
	}
	for _, frames := range d.Frames {
		for _, channel := range frames.Channels {
			warn(channel.Hoarding, "session %s hoards frames of %s, and gets no new ones until it lets go (%s)", frames.ID, channel.Name, frames.Agent)
		}
	}
	warn(d.Audit.LostRecords+d.Audit.WriteErrors > 0, "the audit log has lost %d records, with %d write errors", d.Audit.LostRecords, d.Audit.WriteErrors)
	warn(len(d.Refused) > 0, "real-time settings were refused; `awp-edge doctor` says how to grant them")
	return all
}

func (d *Document) printServos(p page, earlier *Document) {
	if len(d.Arms) == 0 {
		return
	}
	p.row()
	p.row("SERVO", "PRIORITY", "TICKS", "LATE", "MISSED", "BLIND", "CLAMPED", "SETPOINTS", "REFUSED", "ANSWERED", "UNANSWERED")
	for i, arm := range d.Arms {
		counts := func(a Arm) []uint64 {
			return []uint64{a.Ticks, a.LateTicks, a.MissedTicks, a.BlindTicks, a.ClampedTicks, a.SetpointsApplied, a.SetpointsRefused, a.AnsweredTicks, a.UnansweredTicks}
		}
		totals := []any{arm.ID, arm.Priority}
		for _, count := range counts(arm) {
			totals = append(totals, count)
		}
		p.row(totals...)
		if earlier == nil || earlier.PID != d.PID || earlier.UptimeNS >= d.UptimeNS {
			continue
		}
		rates, seconds := []any{"  per second", ""}, time.Duration(d.UptimeNS-earlier.UptimeNS).Seconds()
		for k, before := range counts(earlier.Arms[i]) {
			rates = append(rates, fmt.Sprintf("%.0f", float64(counts(arm)[k]-before)/seconds))
		}
		p.row(rates...)
	}
	p.row()
	p.row("EMBODIMENT", "LAG", "LIMITED BY")
	for _, arm := range d.Arms {
		for _, group := range arm.Groups {
			p.row(group.Embodiment, fmt.Sprintf("%.0f ms", float64(group.LagNS)/1e6), cmp.Or(group.limits(), "-"))
		}
	}
	p.row()
	p.row("SINCE START", "P50", "P99", "P99.9", "MAX")
	for _, arm := range d.Arms {
		show := func(name string, of Distribution) {
			if as := printable.Duration; of.Samples > 0 {
				p.row(arm.ID+" "+name, as(of.P50NS), as(of.P99NS), as(of.P999NS), as(of.MaxNS))
			}
		}
		show("lateness", arm.Lateness)
		show("work", arm.Work)
		show("setpoint to driver", arm.SetpointToDriver)
	}
}

func (d *Document) printSensors(p page) {
	if len(d.Sensors) == 0 {
		return
	}
	p.row()
	p.row("SENSOR", "TYPE", "STATE", "SAMPLES", "SKIPPED", "DAMAGED", "FAILURES")
	for _, s := range d.Sensors {
		state := "live"
		if s.Stale {
			state = "stale"
		} else if s.Idle {
			state = "idle"
		}
		p.row(s.ID, s.Type, state, s.Samples, s.Skipped, s.Damaged, s.Failures)
	}
}

func (d *Document) printSession(p page, session Session) {
	p.row()
	p.line("Session %s, %s, %s: %s", session.ID, session.State, cmp.Or(strings.Join(session.Embodiments, " and "), "observer"), session.Agent.Name)
	for _, action := range session.Actions {
		p.line("  %s on %s: %s%s", action.Type, action.Embodiment, action.State, progressOf(action))
	}
	i := slices.IndexFunc(d.Frames, func(f SessionFrames) bool { return f.ID == session.ID })
	if i < 0 || len(d.Frames[i].Channels) == 0 {
		return
	}
	p.row("  CHANNEL", "BINDING", "HZ", "FRAMES", "DROPPED", "CLAMPED", "P50", "P95", "MAX")
	for _, c := range d.Frames[i].Channels {
		clamped, latency := "-", [3]string{"-", "-", "-"}
		if c.Command {
			clamped = fmt.Sprint(c.Clamped)
		}
		if as := printable.Duration; c.Latency != nil {
			latency = [3]string{as(c.Latency.P50), as(c.Latency.P95), as(c.Latency.Max)}
		}
		p.row("  "+c.Name, cmp.Or(c.Binding, "none"), fmt.Sprintf("%.0f", c.RateHz), c.Frames, c.Dropped, clamped, latency[0], latency[1], latency[2], troubleOf(c))
	}
}

func progressOf(action Action) (text string) {
	if action.State == wire.Executing && action.Channel == "" {
		text = fmt.Sprintf(", %.0f %%", 100*action.Progress)
	}
	if action.Clamped {
		text += ", clamped"
	}
	if action.Detail != "" {
		text += " (" + action.Detail + ")"
	}
	return text
}

func troubleOf(c Channel) string {
	switch {
	case c.Stale:
		return "stale"
	case c.Hoarding:
		return "hoarding"
	case c.Degraded:
		return "degraded"
	}
	return ""
}
