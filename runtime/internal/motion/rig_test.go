package motion

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

// rig steps a controller against an ideal arm, and checks every command against every limit.
type rig struct {
	testing.TB
	*Controller
	config  Config
	now     int64
	epoch   uint64
	seq     uint64
	reading hal.State
	readErr error
	// frozen lets the lease lapse, and disturb alters each reading.
	frozen  bool
	disturb func(position []float64)
	sent    [][]float64
	tool    [3]float64
	reports []Report
}

func home() []float64 { return append(slices.Clone(urdf.BuiltinRest[:7]), 0.02) }

// The groups of most tests.
const armGroup, gripperGroup Group = 0, 1

// jointsOnly is seven joints and a gripper, with no envelope on the tool.
func jointsOnly(rateHz int) Config {
	groups := make([]Checker, 2)
	for i := range 7 {
		k := float64(i)
		groups[0].Joints = append(groups[0].Joints, JointLimits{Min: -2.9, Max: 2.9, MaxVelocity: 1.5 + k/7, MaxAcceleration: 8 + k, MaxJerk: 150 + 20*k, MaxFollowingError: 0.2, Tolerance: 0.05})
	}
	groups[1].Joints = []JointLimits{{Max: 0.04, MaxVelocity: 0.1, MaxAcceleration: 1, MaxJerk: 50, MaxFollowingError: 0.005, Tolerance: 0.002, MaxSqueeze: 0.005}}
	return Config{Groups: groups, Period: time.Second / time.Duration(rateHz)}
}

func (config Config) arm() *Checker { return &config.Groups[armGroup] }

func (r *rig) arm() *Checker { return r.config.arm() }

func (config Config) rejecting(reject bool) Config {
	for i := range config.Groups {
		config.Groups[i].Reject = reject
	}
	return config
}

// step is a whole tick.
func (c *Controller) step(reading *hal.State, err error, nowNS, leaseNS int64) *hal.Command {
	c.Sense(reading, err, nowNS)
	return c.Act(nowNS, leaseNS)
}

func builtinTool(t testing.TB) Tool {
	model, err := urdf.Parse(urdf.Builtin)
	if err != nil {
		t.Fatal(err)
	}
	var joints []hal.Joint
	for _, joint := range model.Actuated() {
		joints = append(joints, hal.Joint{Name: joint, Min: -2.9, Max: 2.9})
	}
	chain, err := kinematics.New(model, "tool", joints)
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

func allEnvelopes(t testing.TB, rateHz int) Config {
	config := jointsOnly(rateHz)
	arm := config.arm()
	arm.Tool = builtinTool(t)
	centre, _ := arm.Tool.ToolPose(home()[:7])
	box := Box{centre, centre}.grown(0.2)
	arm.ToolBox, arm.MaxToolSpeed = &box, 0.6
	return config
}

func newRig(t testing.TB, config Config, pose []float64) *rig {
	c, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{TB: t, Controller: c, config: config, now: 1e12, sent: [][]float64{pose, pose, pose}}
	r.reading = hal.State{Position: slices.Clone(pose), Velocity: make([]float64, len(pose))}
	if arm := config.arm(); arm.Tool != nil {
		r.tool, _ = arm.Tool.ToolPose(pose[:7])
	}
	r.tick()
	return r
}

func (r *rig) at(back int) []float64 { return r.sent[len(r.sent)-1-back] }

func (r *rig) velocity(joint int) float64 { return (r.at(0)[joint] - r.at(1)[joint]) / r.dt }

func (r *rig) tick() {
	r.now += int64(r.config.Period)
	copy(r.reading.Position, r.at(0))
	if r.disturb != nil {
		r.disturb(r.reading.Position)
	}
	leaseNS := r.now + 1e8
	if r.frozen {
		leaseNS = r.now
	}
	r.sent = append(r.sent, slices.Clone(r.step(&r.reading, r.readErr, r.now, leaseNS).Position))
	r.checkLimits()
	for report, ok := r.NextReport(); ok; report, ok = r.NextReport() {
		r.reports = append(r.reports, report)
	}
}

func (r *rig) checkLimits() {
	within := func(what string, joint int, difference, limit float64) {
		if !(math.Abs(difference) <= limit*(1+1e-6)+1e-13) {
			r.Fatalf("tick %d: %s of joint %d is %v times its limit", len(r.sent), what, joint, difference/limit)
		}
	}
	limits, dt := r.arm(), r.dt
	var joints []JointLimits
	for _, g := range r.groups {
		joints = append(joints, g.Joints...)
	}
	for i, l := range joints {
		p0, p1, p2, p3 := r.at(0)[i], r.at(1)[i], r.at(2)[i], r.at(3)[i]
		within("velocity", i, p0-p1, l.MaxVelocity*dt)
		within("acceleration", i, p0-2*p1+p2, l.MaxAcceleration*dt*dt)
		within("jerk", i, p0-3*p1+3*p2-p3, l.MaxJerk*dt*dt*dt)
		if p0 > max(l.Max, p1) || p0 < min(l.Min, p1) {
			r.Fatalf("tick %d: joint %d moved out to %v", len(r.sent), i, p0)
		}
	}
	if r.arm().Tool == nil {
		return
	}
	tool, _ := r.arm().Tool.ToolPose(r.at(0)[:7])
	within("tool speed", -1, distance(tool, r.tool), limits.MaxToolSpeed*dt)
	room := *limits.ToolBox
	room.include(r.tool)
	if v, ok := room.check(tool); !ok {
		r.Fatalf("tick %d: %v", len(r.sent), v)
	}
	r.tool = tool
}

func (r *rig) run(seconds float64) {
	for range int(math.Round(seconds / r.dt)) {
		r.tick()
	}
}

func (r *rig) order(order Order) {
	r.epoch++
	order.Epoch = r.epoch
	r.Apply(&order, r.now)
}

func (r *rig) stream(watchdog time.Duration) {
	r.order(Order{Kind: Stream, WatchdogNS: int64(watchdog)})
}

func (r *rig) offer(positions []float64) Verdict {
	r.seq++
	return r.Offer(&Setpoint{Seq: r.seq, SessionNS: r.now, Values: positions}, r.now)
}

// await steps until the last order has had the event.
func (r *rig) await(event Event) Report {
	r.Helper()
	seen := 0
	for range int(30 / r.dt) {
		r.tick()
		for ; seen < len(r.reports); seen++ {
			if report := r.reports[seen]; report.Event == event && report.Epoch == r.epoch {
				return report
			}
		}
	}
	r.Fatalf("no %v report; the last was %+v", event, r.reports[len(r.reports)-1])
	return Report{}
}

func (r *rig) ends(cause Cause) Report {
	r.Helper()
	report := r.await(Ended)
	if report.Cause != cause {
		r.Fatalf("ended because %v (%v), want: %v", report.Cause, report.Violation(), cause)
	}
	return report
}

func (r *rig) holds() {
	r.Helper()
	pose := r.at(0)
	r.run(0.3)
	if !slices.Equal(pose, r.at(0)) {
		r.Fatalf("moved from %v to %v", pose, r.at(0))
	}
}

func (r *rig) isAt(target []float64) {
	r.Helper()
	for i, want := range target {
		if math.Abs(r.at(0)[i]-want) > 1e-9 {
			r.Fatalf("at %v, want %v", r.at(0), target)
		}
	}
}

// shifted is the arm's home with its first joints moved.
func shifted(by ...float64) []float64 {
	pose := home()[:7]
	for i, d := range by {
		pose[i] += d
	}
	return pose
}
