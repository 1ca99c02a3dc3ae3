package catalog

import (
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/wire"
)

func (c *Catalog) safetyPolicy(robot *config.Robot) wire.SafetyPolicy {
	safety := robot.Safety
	policy := wire.SafetyPolicy{
		SafeState:         &wire.SafeState{Behavior: "safe_stop", WatchdogMS: safety.SessionWatchdog.Milliseconds()},
		MaxBasisAgeMS:     safety.MaxBasisAge.Milliseconds(),
		ApprovalTimeoutMS: safety.ApprovalTimeout.Milliseconds(),
		StandingApprovals: true,
		Vendor:            wire.Vendor{wire.VendorPrefix + "require_basis": safety.RequireBasis},
	}
	if len(robot.Audit.RedactPaths) > 0 {
		policy.Audit = &wire.AuditPolicy{RedactPaths: robot.Audit.RedactPaths}
	}
	for _, g := range c.Groups {
		envelope := wire.Envelope{
			Embodiment: g.ID, MaxActionRateHz: g.Arm.MaxActionRateHz, MaxVelocityMPS: g.Limits.MaxToolSpeed,
			Enforcement: "both", OnViolation: "clamp", Vendor: wire.Vendor{wire.VendorPrefix + "joint_limits": jointLimits(g)},
		}
		if g.Limits.Reject {
			envelope.OnViolation = "reject"
		}
		if box := g.Limits.ToolBox; box != nil {
			envelope.Spatial = &wire.Spatial{Frame: g.Base, BoxM: [2][3]float64{box.Min, box.Max}}
		}
		policy.Envelopes = append(policy.Envelopes, envelope)
	}
	return policy
}
