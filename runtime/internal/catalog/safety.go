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
	for _, arm := range c.Arms {
		limits := arm.Limits
		envelope := jointEnvelope(arm, arm.Device.ID, 0, limits.ArmJoints)
		envelope.MaxVelocityMPS = limits.MaxToolSpeed
		if box := limits.ToolBox; box != nil {
			envelope.Spatial = &wire.Spatial{Frame: arm.Base(), BoxM: [2][3]float64{box.Min, box.Max}}
		}
		policy.Envelopes = append(policy.Envelopes, envelope)
		if arm.GripperID != "" {
			policy.Envelopes = append(policy.Envelopes, jointEnvelope(arm, arm.GripperID, limits.ArmJoints, len(limits.Joints)))
		}
	}
	return policy
}

func jointEnvelope(arm *Arm, embodiment string, from, to int) wire.Envelope {
	envelope := wire.Envelope{
		Embodiment:      embodiment,
		MaxActionRateHz: arm.MaxActionRateHz,
		Enforcement:     "both",
		OnViolation:     "clamp",
		Vendor:          wire.Vendor{wire.VendorPrefix + "joint_limits": jointLimits(arm.JointNames[from:to], arm.Limits.Joints[from:to])},
	}
	if arm.Limits.Reject {
		envelope.OnViolation = "reject"
	}
	return envelope
}
