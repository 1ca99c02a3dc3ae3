package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	roboticsWatchdog = 5 * time.Second
	minVideoRateHz   = 15
)

// independentBindings give each channel its own flow control (AWP-TRN-003).
var independentBindings = []string{"shm", "webtransport", "webrtc"}

// Claim words what a streaming world may claim (AWP-CNF-005), and lists what it lacks for each other profile.
func (c *Catalog) Claim(robot *config.Robot) string {
	claim, lacking := "Core World", ""
	if robot.Audit.Summary {
		lacking = "  except AWP-AUD-001, which needs frames = \"each\" in [audit]\n"
	}
	for _, profile := range []struct {
		name, caveat string
		lacks        []string
	}{
		{"realtime-av", "", c.lacksForAV(robot)},
		{"robotics", " (experimental; no force monitoring)", c.lacksForRobotics(robot)},
	} {
		if len(profile.lacks) == 0 {
			claim += " + " + profile.name + profile.caveat
		}
		for _, lack := range profile.lacks {
			lacking += fmt.Sprintf("  %s needs %s\n", profile.name, lack)
		}
	}
	return "claim: " + claim + ", self-assessed against 0.1-draft.12\n" + lacking
}

func (c *Catalog) lacksForAV(robot *config.Robot) (lacks []string) {
	media := slices.DeleteFunc(slices.Clone(c.Manifest.ObservationChannels), func(channel wire.Channel) bool {
		return !strings.HasPrefix(channel.Modality, "image/") && channel.Modality != "audio/pcm"
	})
	if !slices.ContainsFunc(media, func(channel wire.Channel) bool {
		return channel.Modality == "audio/pcm" || channel.RateHz >= minVideoRateHz
	}) {
		lacks = append(lacks, fmt.Sprintf("audio, or a camera of at least %d Hz (AWP-AV-001)", minVideoRateHz))
	}
	return append(lacks, lacksFlowControl(robot, media, "AWP-TRN-003")...)
}

func (c *Catalog) lacksForRobotics(robot *config.Robot) (lacks []string) {
	need := func(met bool, format string, args ...any) {
		if !met {
			lacks = append(lacks, fmt.Sprintf(format, args...))
		}
	}
	safety := robot.Safety
	need(safety.RequireBasis, "require_basis = true (AWP-ROB-005)")
	need(safety.MaxBasisAge <= config.RoboticsBasisAge, "max_basis_age_ms of at most %d (AWP-ROB-005)", config.RoboticsBasisAge.Milliseconds())
	need(safety.SessionWatchdog <= roboticsWatchdog, "session_watchdog_ms of at most %d (AWP-SAF-003)", roboticsWatchdog.Milliseconds())
	for _, g := range c.Groups {
		need(!g.MovesTool || !g.Limits.Reject || g.Limits.RejectFast, "reject_fast_setpoints = true on %s (AWP-CMD-006)", g.ID)
	}
	need(slices.ContainsFunc(c.Manifest.ActionSchemas, func(action wire.ActionSchema) bool { return action.RequiresApproval }),
		"an action that asks for approval, as an arm's park does (AWP-APR-001)")
	return append(lacks, lacksFlowControl(robot, slices.Concat(c.Manifest.ObservationChannels, c.Manifest.CommandChannels), "AWP-ROB-006")...)
}

// lacksFlowControl looks for a latest-wins channel that no independent binding may carry.
func lacksFlowControl(robot *config.Robot, channels []wire.Channel, requirement string) []string {
	for _, channel := range channels {
		if channel.LossClass == wire.LatestWins && !slices.ContainsFunc(robot.Network.Bindings, func(b config.Binding) bool {
			return slices.Contains(independentBindings, b.Name) && b.FitsEveryFrame && (b.Channels == nil || slices.Contains(b.Channels, channel.ID))
		}) {
			return []string{fmt.Sprintf("one of %s to carry %s, with max_frame_bytes for the largest frame (%s)", strings.Join(independentBindings, ", "), channel.ID, requirement)}
		}
	}
	return nil
}
