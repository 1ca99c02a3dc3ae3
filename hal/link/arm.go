package link

import (
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/internal/kinds"
	"github.com/awp-edge/awp-edge/rt"
)

// ArmDriver exchanges state and commands with an outside controller.
type ArmDriver struct{}

type armOptions struct {
	Name           string   `toml:"name"`
	User           string   `toml:"user"`
	RateHz         float64  `toml:"rate_hz"`
	TimeoutMS      float64  `toml:"timeout_ms"`
	Clock          string   `toml:"clock"`
	Takes          []string `toml:"takes"`
	MeasuresEffort bool     `toml:"measures_effort"`
	Simulated      bool     `toml:"simulated"`
	kinds          hal.Kinds
	place          place
}

func readArmOptions(config hal.ArmConfig) (armOptions, error) {
	o := armOptions{RateHz: 1000, TimeoutMS: 50, Clock: "servo"}
	err := config.Options.Decode(&o)
	if err != nil {
		return o, err
	}
	o.place, err = readPlace(o.Name, o.User, config.ID)
	if !(o.RateHz >= 10 && o.RateHz <= 10_000) {
		err = errors.Join(err, &hal.OptionError{Key: "rate_hz", Problem: "must be between 10 and 10000"})
	} else if least := 2000 / o.RateHz; !(o.TimeoutMS >= least && o.TimeoutMS <= 60_000) {
		err = errors.Join(err, &hal.OptionError{Key: "timeout_ms", Problem: fmt.Sprintf("must be between %g, which is two periods, and 60000", least)})
	}
	if o.Clock != "servo" && o.Clock != "controller" {
		err = errors.Join(err, &hal.OptionError{Key: "clock", Problem: `must be "servo" or "controller"`})
	}
	if len(config.Joints) > maxJoints {
		err = errors.Join(err, fmt.Errorf("a link carries at most %d joints", maxJoints))
	}
	takes, unknown := kinds.Read(o.Takes, config, hal.Positions)
	o.kinds = takes
	return o, errors.Join(err, unknown)
}

// Describe implements hal.ArmDriver.
func (ArmDriver) Describe(config hal.ArmConfig) (hal.ArmInfo, error) {
	options, err := readArmOptions(config)
	return hal.ArmInfo{RateHz: options.RateHz, Simulated: options.Simulated, Takes: options.kinds, MeasuresEffort: options.MeasuresEffort}, err
}

// Open implements hal.ArmDriver. It needs no controller: Read fails until there is one.
func (ArmDriver) Open(config hal.ArmConfig) (hal.Arm, error) {
	options, err := readArmOptions(config)
	if err != nil {
		return nil, err
	}
	link, err := openArmEnd(options.place)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, joint := range config.Joints {
		names = append(names, joint.Name)
	}
	timeout := time.Duration(options.TimeoutMS * float64(time.Millisecond))
	a := &arm{
		link: link, joints: len(names), timeoutNS: int64(timeout), needsEffort: options.MeasuresEffort, simulated: options.Simulated,
		command:      commandRecord{commandHead: commandHead{joints: fingerprint(config.Joints)}, takes: uint32(options.kinds)},
		errAbsent:    link.errAbsent("controller"),
		errRemoved:   link.errRemoved("controller"),
		errSilent:    fmt.Errorf("the controller on link %s has been silent for %v", link.name, timeout),
		errJoints:    fmt.Errorf("the controller on link %s must name the joints %q, in this order", link.name, names),
		errNotFinite: fmt.Errorf("the controller on link %s reports a position, velocity or effort that is not finite", link.name),
		errKinds:     fmt.Errorf("the controller on link %s must take all of %q, as the option takes says", link.name, kinds.Names(options.kinds)),
		errEffort:    fmt.Errorf("the controller on link %s reports no effort, which the option measures_effort promises", link.name),
		errReal:      fmt.Errorf("the controller on link %s does not say that it is a simulation, which the option simulated promises", link.name),
	}
	a.letGo()
	a.keeper = keep(link)
	if options.Clock == "controller" {
		return &clockedArm{
			arm: a, periodNS: int64(1e9 / options.RateHz),
			errHasty: fmt.Errorf("the controller on link %s cycles much faster than rate_hz, %g", link.name, options.RateHz),
		}, nil
	}
	return a, nil
}

// MakeSafe implements hal.ArmDriver. It tells the controller to hold, without waiting for its timeout.
func (d ArmDriver) MakeSafe(config hal.ArmConfig) error {
	arm, err := d.Open(config)
	if err != nil {
		return err
	}
	return arm.Close()
}

// arm drives the controller only from a release of the e-stop until the next break in the link.
// At other times the controller holds by itself and the arm is passive, so driving always
// begins at the measured pose.
type arm struct {
	link        *armEnd
	needsEffort bool
	simulated   bool
	keeper      *keeper
	joints      int
	timeoutNS   int64

	state   stateRecord
	heardNS int64
	heard   bool // a fresh state, since Open
	// command.run is zero unless driving.
	command commandRecord
	sentNS  int64 // when the last command was in its slot
	// readyRun is the run of the last reading if that was good, and else zero.
	readyRun uint64

	// A fault is read in every tick for as long as it stands, so its error is made once.
	errAbsent, errRemoved, errSilent, errJoints, errKinds, errEffort, errReal, errNotFinite error
	// errReason is the controller's first reason since the last good reading, however its text changes.
	errReason error
}

func (a *arm) Read(nowNS int64, state *hal.State) error {
	a.listen(nowNS)
	return a.conclude(a.check(nowNS), state)
}

// listen takes the controller's state, and reports whether it is new.
func (a *arm) listen(nowNS int64) bool {
	if link := a.keeper.take(); link != a.link {
		a.link, a.state, a.heard, a.errAbsent = link, stateRecord{}, false, a.errRemoved
	}
	news := a.link.receiveState(&a.state, a.joints, a.command.joints)
	if news {
		a.heardNS = min(a.state.timeNS, nowNS)
	}
	return news
}

// conclude gives the state as a reading, unless err breaks the link.
func (a *arm) conclude(err error, state *hal.State) error {
	if err != nil {
		a.command.run, a.readyRun = 0, 0
		return err
	}
	if a.command.run != a.state.run { // after a reset too, driving begins at the measured pose
		a.command.run = 0
	}
	a.readyRun, a.errReason = a.state.run, nil
	for i := range a.joints {
		joint := &a.state.joint[i]
		if state.Position[i], state.Velocity[i] = joint.position, joint.velocity; a.needsEffort {
			state.Effort[i] = joint.effort
		}
	}
	state.Passive = a.command.run == 0
	return nil
}

func (a *arm) check(nowNS int64) error {
	silent := a.state.run == 0 || nowNS-a.heardNS > a.timeoutNS
	a.heard = a.heard || !silent
	switch {
	case silent && a.keeper.removed.Load():
		return a.errRemoved
	case !a.heard:
		return a.errAbsent
	case silent:
		return a.errSilent
	case a.state.joints != a.command.joints:
		return a.errJoints
	case a.command.takes&^a.state.takes != 0:
		return a.errKinds
	case a.simulated && a.state.takes&simulationBit == 0:
		return a.errReal
	case a.state.faulted != 0, a.command.run != 0 && a.command.run != a.state.run && !a.wasReset():
		return a.reason()
	case a.needsEffort && a.state.measuresEffort == 0:
		return a.errEffort
	}
	for _, joint := range a.state.joint[:a.joints] {
		if sum := joint.position + joint.velocity + joint.effort; math.IsNaN(sum) || math.IsInf(sum, 0) {
			return a.errNotFinite
		}
	}
	return nil
}

func (a *arm) reason() error {
	if a.errReason == nil {
		a.errReason = fmt.Errorf("the controller on link %s stopped following: %q", a.link.name, unix.ByteSliceToString(a.state.reason[:]))
	}
	return a.errReason
}

func (a *arm) Write(nowNS int64, command *hal.Command) error {
	a.command.timeNS, a.command.eStopped = nowNS, 1
	if !command.EStopped {
		a.command.run, a.command.eStopped = a.readyRun, 0
	}
	a.command.inCommand = flag(command.InCommand)
	for i := range a.joints {
		a.command.joint[i] = jointOf(command, i)
	}
	a.link.sendCommand(&a.command, a.joints, a.link.version1)
	a.ring()
	if a.readyRun != 0 && a.wasReset() {
		a.link.page.reset.taken.Store(a.readyRun)
	}
	return nil
}

func (a *arm) ring() {
	a.sentNS = rt.Now()
	a.link.page.deviceBell.answer()
}

// letGo reaches a controller of either version, even one that is yet to start.
func (a *arm) letGo() {
	hold := commandRecord{commandHead: commandHead{timeNS: rt.Now(), joints: a.command.joints}, takes: a.command.takes}
	a.link.sendCommand(&hold, a.joints, false)
	a.link.sendCommand(&hold, a.joints, true)
	a.ring()
}

func (a *arm) Close() error {
	a.letGo()
	return a.keeper.close()
}
