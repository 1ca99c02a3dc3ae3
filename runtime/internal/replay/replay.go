// Package replay runs a lockstep session again from its replay bundle, through a
// real gateway, and compares what happens with what was logged (AWP-REP-003).
package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/gateway"
	"github.com/awp-edge/awp-edge/wire"
)

const maxDifferences = 10

// Report counts what was compared, and lists the first differences.
type Report struct {
	Calls, Frames, Actions int
	Differences            []string
}

// Run replays the bundle at path on robot, which it changes to serve nobody else.
func Run(ctx context.Context, path string, robot *config.Robot, drivers hal.Drivers) (Report, error) {
	recorded, err := readBundle(path)
	if err != nil {
		return Report{}, err
	}
	if err := checkSameRobot(recorded.manifest, robot); err != nil {
		return Report{}, err
	}
	dir, err := os.MkdirTemp("", "awp-replay")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(dir)
	robot.Network, robot.Audit.Payloads, robot.Realtime = config.Network{Listen: "127.0.0.1:0"}, false, config.Realtime{}
	recorded.past.Adapt(robot)
	world, err := gateway.Start(ctx, gateway.Options{Robot: robot, Drivers: drivers, Mode: wire.Lockstep, Dir: statedir.Dir(dir), Past: &recorded.past})
	if err != nil {
		return Report{}, err
	}

	live := newAgent()
	served := make(chan error, 1)
	go func() { served <- world.ServeReplay(live) }()
	var report Report
	err = report.play(ctx, recorded, live)
	live.close()
	if err = errors.Join(err, <-served, world.Close()); err != nil {
		return report, err
	}
	report.compare(recorded, live)
	return report, nil
}

// checkSameRobot compares what decides the motion. Other differences show as different frames.
func checkSameRobot(recorded json.RawMessage, robot *config.Robot) error {
	described, err := gateway.Catalog(robot, wire.Lockstep, "")
	if err != nil {
		return err
	}
	present, err := json.Marshal(described.Manifest)
	if err != nil {
		return err
	}
	var then, now wire.Manifest
	if err := errors.Join(json.Unmarshal(recorded, &then), json.Unmarshal(present, &now)); err != nil {
		return err
	}
	for _, envelope := range slices.Concat(then.SafetyPolicy.Envelopes, now.SafetyPolicy.Envelopes) {
		// The limits in metres repeat others, and an older bundle lacks them.
		limits, _ := envelope.Vendor[wire.VendorPrefix+"joint_limits"].(map[string]any)
		maps.DeleteFunc(limits, func(name string, _ any) bool { return name != "joint_names" && !strings.Contains(name, "_rad") })
	}
	if then.World.Name != now.World.Name || !reflect.DeepEqual(then.SafetyPolicy.Envelopes, now.SafetyPolicy.Envelopes) {
		return fmt.Errorf("the bundle is of robot %q, whose name or limits differ from this one's: give its robot.toml after the bundle", then.World.Name)
	}
	return nil
}

func (r *Report) differ(format string, args ...any) {
	if len(r.Differences) < maxDifferences {
		r.Differences = append(r.Differences, fmt.Sprintf(format, args...))
	}
}

func (r *Report) play(ctx context.Context, recorded *bundle, live *agent) error {
	approvals := map[string]string{} // the replay's ids, by the recording's
	for _, c := range recorded.calls {
		if c.refused {
			continue
		}
		params := c.Params
		switch c.Method {
		case wire.MethodApprovalRespond:
			then := approvalID(params)
			params = bytes.Replace(params, []byte(then), []byte(approvals[then]), 1)
		case wire.MethodSessionOpen:
			params = replayableOpen(params)
		}
		response, err := live.call(ctx, c.Method, params)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Method, err)
		}
		r.Calls++
		if response.Error != nil {
			r.differ("call %d, %s, is refused: %v", r.Calls, c.Method, response.Error)
		}
		approvals[c.approvalID] = approvalID(response.Result)
		if c.Method == wire.MethodSessionClose {
			break
		}
	}
	return nil
}

// replayableOpen leaves out the predecessor, which a replay lacks, and the task, which may be redacted and moves nothing.
func replayableOpen(params json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(params, &fields) // the world accepted it
	delete(fields, "task")
	delete(fields, "takeover")
	delete(fields, "transfer_token")
	params, _ = json.Marshal(fields)
	return params
}

func (r *Report) compare(recorded *bundle, live *agent) {
	r.Frames, r.Actions = len(recorded.frames), len(recorded.history)
	for _, id := range slices.Sorted(maps.Keys(recorded.history)) {
		then, now := recorded.history.states(id), live.history.states(id)
		if !recorded.closed {
			then = beforeHangUp(then)
			now = now[:min(len(now), len(then))]
		}
		if !slices.Equal(then, now) {
			r.differ("action %q went %q, and now goes %q", id, then, now)
		}
	}
	for _, f := range recorded.frames {
		if !live.frames[f] {
			r.differ("channel %q differs at tick %d", f.channel, f.tick)
		}
	}
}
