package sim

import "github.com/awp-edge/awp-edge/hal"

// Panel makes a simulated arm or camera misbehave, and watches an arm, from any
// process. Its methods may be called from several goroutines until Close.
type Panel struct{ m *mapping }

// OpenPanel opens the panel of the device with this id, before or after the device
// itself. stateDir is the StateDir that the driver is given. An arm records its writes
// from now on.
func OpenPanel(stateDir, id string) (*Panel, error) {
	m, err := openBoard(stateDir, id)
	if err != nil {
		return nil, err
	}
	m.recording.Store(true)
	return &Panel{m}, nil
}

// Close stops the recording of writes, and leaves every other switch as it stands.
func (p *Panel) Close() error {
	p.m.recording.Store(false)
	return p.m.close()
}

// Freeze makes a camera deliver no pictures.
func (p *Panel) Freeze(on bool) { p.m.frozen.Store(on) }

// Fault makes an arm's reads and writes fail. A camera acts as if unplugged.
func (p *Panel) Fault(on bool) { p.m.faulted.Store(on) }

// Hang makes an arm's Read block, until the arm is opened again. A camera blocks in Open, Capture and Close.
func (p *Panel) Hang(on bool) { p.m.hung.Store(on) }

// DropReads makes an arm's next count reads return hal.ErrNoSample.
func (p *Panel) DropReads(count int) { p.m.readsToDrop.Store(int64(count)) }

// Push drags a joint by offset from where it stands and holds it there, whatever it
// is commanded to do, until LetGo.
func (p *Panel) Push(joint int, offset float64) {
	p.m.pushedTo[joint].store(p.m.position[joint].load() + offset)
	p.m.pushed[joint].Store(true)
}

// LetGo ends every Push.
func (p *Panel) LetGo() {
	for i := range p.m.pushed {
		p.m.pushed[i].Store(false)
	}
}

// Position is where the arm stands. It is empty if the arm has never been opened.
func (p *Panel) Position() []float64 { return loadAll(p.m.position[:p.m.joints.Load()]) }

// MadeSafe counts the calls of MakeSafe.
func (p *Panel) MadeSafe() int { return int(p.m.madeSafe.Load()) }

// Write is a command as it reached the driver.
type Write struct {
	// TimeNS is the tick's time, as the servo gave it. ArrivedNS is CLOCK_MONOTONIC inside Write.
	TimeNS, ArrivedNS  int64
	PID                int
	EStopped           bool
	Position, Velocity []float64
	// The rest are as in hal.Command.
	InCommand                  bool
	Kinds                      []hal.Kinds
	Stiffness, Damping, Effort []float64
}

// Written counts the writes recorded so far. It is the cursor of the next one.
func (p *Panel) Written() uint64 { return p.m.written.Load() }

// Writes returns the writes from cursor on, and the cursor that follows them. About
// 8,000 are kept, or 2,500 with 64 joints; next - cursor - len(writes) older ones were lost.
func (p *Panel) Writes(cursor uint64) (writes []Write, next uint64) {
	next, joints := p.Written(), p.m.joints.Load()
	kept := keptWrites(joints)
	for n := max(cursor, next-min(next, kept)); n < next; n++ {
		if write := loadWrite(p.m.entry(n, joints)); p.Written() < n+kept {
			writes = append(writes, write)
		} else {
			writes = writes[:0] // the writer has reached this entry; keep the result free of gaps
		}
	}
	return writes, next
}

func loadWrite(e *entry, joints []entryJoint) Write {
	w := Write{TimeNS: e.timeNS.Load(), ArrivedNS: e.arrivedNS.Load(), PID: int(e.pid.Load()), EStopped: e.eStopped.Load(), InCommand: e.inCommand.Load()}
	n := len(joints)
	values := make([]float64, 5*n)
	list := func(i int) []float64 { return values[i*n : (i+1)*n : (i+1)*n] }
	if w.Position, w.Velocity = list(0), list(1); n > 0 && joints[0].kind.Load() != 0 {
		w.Kinds, w.Stiffness, w.Damping, w.Effort = make([]hal.Kinds, n), list(2), list(3), list(4)
	}
	for i := range joints {
		j := &joints[i]
		if w.Position[i], w.Velocity[i] = j.position.load(), j.velocity.load(); w.Kinds != nil {
			w.Kinds[i], w.Stiffness[i], w.Damping[i], w.Effort[i] = hal.Kinds(j.kind.Load()), j.stiffness.load(), j.damping.load(), j.effort.load()
		}
	}
	return w
}

func loadAll(numbers []number) []float64 {
	values := make([]float64, len(numbers))
	for i := range numbers {
		values[i] = numbers[i].load()
	}
	return values
}
