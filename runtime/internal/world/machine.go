package world

import (
	"math"

	"github.com/awp-edge/awp-edge/wire"
)

// Never is the deadline of a machine with no timer running.
const Never = math.MaxInt64

// Machine is one world. It is for one goroutine at a time.
type Machine struct {
	*catalog
	settings Settings
	gateway  Gateway

	now int64 // never goes back
	// deadline is no later than the earliest timer.
	deadline int64
	// inputs holds the running input and those that its effects made.
	inputs []func()

	// Slices keep the order of effects the same from run to run. Maps only look up.
	connections  []*connection
	connByID     map[ConnID]*connection
	sessions     []*session
	closedTokens []string
	live         map[ActionKey]*action // every action not yet terminal
	lastKey      ActionKey

	holds       []string // causes for which nothing may move
	releases    []request
	releaseByNS int64
	shutdown    bool
	lastSetback *setback

	sim     simulation
	scratch []byte // the message being sent
}

// New makes a machine for a manifest with one time model. It keeps the manifest.
func New(manifest *wire.Manifest, settings Settings, gateway Gateway) (*Machine, error) {
	catalog, err := newCatalog(manifest, settings)
	if err != nil {
		return nil, err
	}
	return &Machine{
		catalog:  catalog,
		settings: settings,
		gateway:  gateway,
		deadline: Never,
		connByID: map[ConnID]*connection{},
		live:     map[ActionKey]*action{},
		sim:      simulation{snapshots: map[string]snapshot{}},
	}, nil
}

// input runs one input to its end. Timers that are due go first, so that a gateway
// which was frozen acts on no message before it has noticed the silence.
func (m *Machine) input(now int64, apply func()) {
	m.now = max(m.now, now)
	m.inputs = append(m.inputs, apply)
	if len(m.inputs) > 1 {
		return
	}
	for i := 0; i < len(m.inputs); i++ {
		if m.now >= m.deadline {
			m.runTimers()
		}
		m.inputs[i]()
		m.settle()
	}
	clear(m.inputs)
	m.inputs = m.inputs[:0]
}

// settle takes the steps that wait for a condition instead of an input.
func (m *Machine) settle() {
	for i := len(m.sessions) - 1; i >= 0; i-- {
		s := m.sessions[i]
		if m.sessionClock(s) >= maxSessionClockNS {
			m.beginClose(s, "session_closed")
		}
		if s.closing != "" && !s.moving() {
			m.finishClose(s)
		}
	}
	for _, l := range m.lanes {
		m.pump(l)
	}
	m.runSimulation()
}

// Timers does what has fallen due. Calling it early is harmless.
func (m *Machine) Timers(now int64) { m.input(now, func() {}) }

// NextDeadline is the monotonic time by which Timers must be called. Any input may change it.
func (m *Machine) NextDeadline() int64 { return m.deadline }

func (m *Machine) wakeAt(monotonicNS int64) int64 {
	m.deadline = min(m.deadline, monotonicNS)
	return monotonicNS
}

// due reports whether a monotonic time has come, and otherwise asks to be woken then.
func (m *Machine) due(monotonicNS int64) bool {
	if m.now >= monotonicNS {
		return true
	}
	m.wakeAt(monotonicNS)
	return false
}

// clock is the world clock.
func (m *Machine) clock() int64 {
	if m.lockstep {
		return m.sim.clockNS
	}
	return m.now
}

func (m *Machine) sessionClock(s *session) int64 { return m.clock() - s.ClockOriginNS }

// tick is nil in streaming.
func (m *Machine) tick() *uint64 {
	if !m.lockstep {
		return nil
	}
	return new(m.sim.tick)
}

func span(ms int64) int64 { return min(ms, maxSpanMS) * millisecond }
