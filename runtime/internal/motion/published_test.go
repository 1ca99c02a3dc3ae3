package motion_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/coal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

var (
	judgedTicks = flag.Int("judged-ticks", 20_000, "how many commands of each published robot Coal judges")
	judgedPoses = flag.Int("judged-poses", 100, "how many of its random poses")
)

// published steps a configured robot at 1 kHz, as an ideal arm.
type published struct {
	*motion.Controller
	arm        config.Arm
	chain      *kinematics.Chain
	scene      *collision.Scene
	judge      coal.Scene
	random     *rand.Rand
	reading    hal.State
	now        int64
	epoch, seq uint64
	held       int // ticks
}

func publish(t testing.TB, text string) *published {
	robot, err := config.Parse("robot.toml", []byte(text), hal.Drivers{Arms: map[string]hal.ArmDriver{"sim": sim.ArmDriver{}}}, false)
	if err != nil {
		t.Fatal(err)
	}
	p := &published{arm: robot.Arms[0], random: rand.New(rand.NewPCG(19, 1)), now: 1e12}
	chain, groups, _ := p.arm.Kinematics()
	if p.Controller, err = motion.New(motion.Config{Groups: groups, Scene: p.arm.NewScene(chain), Period: time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	p.chain, p.scene, p.judge = chain, p.arm.NewScene(chain), coal.Scene{Config: text}
	for _, joint := range p.arm.Device.Joints {
		p.judge.Joints = append(p.judge.Joints, joint.Name)
	}
	p.reading = hal.State{Position: slices.Clone(p.arm.Device.Rest), Velocity: make([]float64, len(p.judge.Joints))}
	p.tick()
	return p
}

func (p *published) tick() {
	p.now += 1e6
	p.Sense(&p.reading, nil, p.now)
	copy(p.reading.Position, p.Act(p.now, p.now+1e8).Position)
	for _, more := p.NextReport(); more; _, more = p.NextReport() {
	}
	if p.State(0).Near.Pair != 0 {
		p.held++
	}
}

func (p *published) order(order motion.Order) {
	p.epoch++
	order.Epoch, order.WatchdogNS = p.epoch, 2e8
	p.Apply(&order, p.now)
}

func (p *published) offer(values []float64) {
	p.seq++
	p.Offer(&motion.Setpoint{Seq: p.seq, SessionNS: p.now, Values: values}, p.now)
}

func (p *published) anyPose() (pose []float64) {
	for _, joint := range p.arm.Device.Joints {
		low, high := max(joint.Min, -math.Pi), min(joint.Max, 4)
		pose = append(pose, low+(high-low)*p.random.Float64())
	}
	return pose
}

func (p *published) nearest(pose []float64) (pair int, metres float64) {
	p.scene.Place(pose)
	metres = math.Inf(1)
	for i := range p.scene.Pairs {
		if apart := p.scene.Distance(i, 0.1, nil); apart < metres {
			pair, metres = i, apart
		}
	}
	return pair, metres
}

// objections counts the pairs that are within their margins, and those of them that are links built close together.
func (p *published) objections() (all, closeSet int) {
	for pair, margin := range p.scene.Margins {
		if p.scene.Distance(pair, margin, nil) < margin {
			if all++; margin < p.scene.Margin {
				closeSet++
			}
		}
	}
	return all, closeSet
}

// attack gives a command of any kind, most often aimed at a collision, and returns the poses that follow.
func (p *published) attack() (sent [][]float64) {
	goal, joints := p.anyPose(), len(p.arm.Groups[0].Limits.Joints)
	for tries := p.random.IntN(100); tries > 0; tries-- {
		if _, metres := p.nearest(goal); metres < 0 {
			break
		}
		share := p.random.Float64()
		for i, far := range p.anyPose() {
			goal[i] = p.reading.Position[i] + share*(far-p.reading.Position[i])
		}
	}
	if last := len(p.arm.Groups) - 1; last > 0 {
		p.order(motion.Order{Kind: motion.Move, Group: 1, Positions: config.Part(&p.arm.Groups[last], goal)})
	}
	position, orientation := p.chain.ToolPose(goal)
	control := []motion.Control{motion.Position, motion.Velocity, motion.Pose, motion.Twist}[p.random.IntN(4)]
	kind := []motion.Kind{motion.Stream, motion.Stream, motion.Stream, motion.Stream, motion.Move, motion.Follow, motion.Stop, motion.EngageEStop}[p.random.IntN(8)]
	switch kind {
	case motion.Move:
		p.order(motion.Order{Kind: kind, Positions: goal[:joints]})
	case motion.Follow:
		p.order(motion.Order{Kind: kind, Times: []float64{0.4, 0.9}, Positions: slices.Concat(goal[:joints], p.anyPose()[:joints]), Blend: p.random.IntN(2) == 0})
	default:
		p.order(motion.Order{Kind: kind, Control: control, Track: p.random.IntN(2) == 0})
	}
	every, noise, ticks := 1+p.random.IntN(40), math.Pow(10, -4*p.random.Float64()), 50+p.random.IntN(1800)
	if kind == motion.Stop || kind == motion.EngageEStop {
		ticks /= 5
	}
	for tick := range ticks {
		if kind == motion.Stream && tick%every == 0 {
			values := slices.Clone(goal[:joints])
			switch here, _ := p.chain.ToolPose(p.reading.Position); control {
			case motion.Velocity:
				for i := range values {
					values[i] = 10 * (values[i] - p.reading.Position[i])
				}
			case motion.Pose:
				values = slices.Concat(position[:], orientation[:])
			case motion.Twist:
				values = []float64{5 * (position[0] - here[0]), 5 * (position[1] - here[1]), 5 * (position[2] - here[2]), goal[0], goal[1], goal[2]}
			}
			if values[p.random.IntN(3)] += noise * p.random.NormFloat64(); p.random.IntN(50) == 0 {
				values[p.random.IntN(len(values))] = []float64{math.NaN(), math.Inf(1), -1e300, 1e9}[p.random.IntN(4)]
			}
			p.offer(values)
		}
		p.tick()
		sent = append(sent, slices.Clone(p.reading.Position))
	}
	p.Apply(&motion.Order{Kind: motion.ReleaseEStop}, p.now)
	return sent
}

func TestCoalFindsNoContactUnderHostileCommands(t *testing.T) {
	for _, robot := range coal.Robots(t) {
		t.Run(robot.Name, func(t *testing.T) {
			p := publish(t, robot.Config(robot.Clutter(8)))
			var sent [][]float64
			for len(sent) < *judgedTicks {
				sent = append(sent, p.attack()...)
			}
			contacts, moving := p.judge.Contacts(t, sent), len(slices.CompactFunc(slices.Clone(sent), slices.Equal))
			t.Logf("%d ticks, %d moving, %d held back, %d in contact; %s", len(sent), moving, p.held, contacts, p.arm.Unguarded)
			if contacts > 0 || p.held < len(sent)/20 || moving < len(sent)/2 {
				t.Fail()
			}
		})
	}
}

func TestTheGuardAllowsWhatCoalFindsClear(t *testing.T) {
	robots := coal.Robots(t)
	if *judgedPoses <= 100 { // Coal takes half a second over one pose of the SO-101
		robots = robots[:2]
	}
	for _, robot := range robots {
		t.Run(robot.Name, func(t *testing.T) {
			p, poses := publish(t, robot.Config(robot.Clutter(8))), make([][]float64, *judgedPoses)
			for i := range poses {
				poses[i] = p.anyPose()
			}
			clear, allowed, pinched, touching := 0, 0, 0, 0
			for i, real := range p.judge.Distances(t, poses) {
				pair, metres := p.nearest(poses[i])
				if metres > real+1e-4 && metres < 0.1 || real == 0 && metres > 0 {
					t.Errorf("%s, but Coal finds %g m", p.scene.Describe(pair, metres), real)
				}
				if real == 0 {
					touching++
				} else if real >= 0.05 {
					clear++
					if all, closeSet := p.objections(); all == 0 {
						allowed++
					} else if all == closeSet { // Coal does not find these 5 cm apart either
						pinched++
					}
				}
			}
			t.Logf("of %d poses %d touch and %d are 5 cm clear, of which %d are allowed and %d refused for close-set links alone", len(poses), touching, clear, allowed, pinched)
			if touching == 0 || clear == 0 || 100*(allowed+pinched) < 99*clear || 3*pinched > clear {
				t.Fail()
			}
		})
	}
}

func pandaWave(into, rest []float64, tick int, size float64) []float64 {
	for i := range into {
		into[i] = rest[i] + size*math.Sin(float64(tick)/(1000*size+200)+float64(i))
	}
	return into
}

// pandaTicker tracks a wave among 20 obstacles. A large one runs into them.
func pandaTicker(t testing.TB, size float64) (*published, func()) {
	robot := coal.Panda(t)
	p, target, tick := publish(t, robot.Config(robot.Clutter(20))), make([]float64, 7), 0
	p.order(motion.Order{Kind: motion.Stream, Track: true})
	return p, func() {
		tick++
		p.offer(pandaWave(target, p.arm.Device.Rest, tick, size))
		p.tick()
	}
}

func TestAPandaAmongObstaclesAllocatesNothing(t *testing.T) {
	p, tick := pandaTicker(t, 1)
	if allocations := testing.AllocsPerRun(1, func() {
		for range 4000 {
			tick()
		}
	}); allocations != 0 || p.held == 0 {
		t.Errorf("%v allocations, and %d ticks held back", allocations, p.held)
	}
}

func TestFarFromObstaclesAPandaTracksAsWithoutTheGuard(t *testing.T) {
	guarded, tick := pandaTicker(t, 0.15)
	text, _, _ := strings.Cut(guarded.judge.Config, "[arm.collision]")
	free, target := publish(t, text), make([]float64, 7)
	free.order(motion.Order{Kind: motion.Stream, Track: true})
	for i := range 4000 {
		tick()
		free.offer(pandaWave(target, free.arm.Device.Rest, i+1, 0.15))
		if free.tick(); !slices.Equal(free.reading.Position, guarded.reading.Position) {
			t.Fatalf("the commands differ in tick %d", i)
		}
	}
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
	return time.Duration(now.Nano())
}

// BenchmarkPanda's own metrics are of one history, played three times. Each tick counts at its least CPU time.
func BenchmarkPanda(b *testing.B) {
	for name, size := range map[string]float64{"clear": 0.15, "pressing": 1} {
		b.Run(name, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			costs := slices.Repeat([]time.Duration{time.Hour}, 15_000)
			for range 3 {
				_, tick := pandaTicker(b, size)
				for i := range costs {
					start := threadTime()
					tick()
					costs[i] = min(costs[i], threadTime()-start)
				}
			}
			p, tick := pandaTicker(b, size)
			b.ReportAllocs()
			for b.Loop() {
				tick()
			}
			var sum time.Duration
			for _, cost := range costs {
				sum += cost
			}
			slices.Sort(costs)
			b.ReportMetric(float64(sum)/float64(len(costs)), "mean-ns")
			b.ReportMetric(float64(costs[len(costs)*99/100]), "p99-ns")
			b.ReportMetric(float64(costs[len(costs)-1]), "worst-ns")
			b.ReportMetric(100*float64(p.held)/float64(b.N), "%held")
		})
	}
}
