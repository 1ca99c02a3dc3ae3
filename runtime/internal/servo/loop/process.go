package loop

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/shm"
)

const (
	// leaveWithin bounds braking and closing the driver, since there may be no gateway left to kill a stuck servo.
	leaveWithin = 10 * time.Second
	// settleWithin bounds the wait for a first reading.
	settleWithin = time.Second
	// memoryLimit wakes the collector if a driver makes garbage.
	memoryLimit = 48 << 20
)

// Serve is the servo process.
func Serve(drivers hal.Drivers) error {
	_ = os.WriteFile("/proc/self/comm", []byte(os.Args[0]), 0) // or top would call it "exe"
	// The terminal's signals are the gateway's business.
	signal.Ignore(unix.SIGINT, unix.SIGHUP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGPIPE)
	for fd := shared.GatewayFD; fd < shared.FirstTopicFD; fd++ {
		unix.CloseOnExec(fd)
	}
	gatewayFile := os.NewFile(shared.GatewayFD, "gateway")
	gateway, err := shm.FileConn(gatewayFile)
	if err != nil {
		return err
	}
	_ = gatewayFile.Close()
	p := &process{gateway: gateway, leave: make(chan os.Signal, 1)}
	signal.Notify(p.leave, unix.SIGTERM)
	if err := p.open(drivers); err != nil {
		return p.greet(shared.Greeting{Error: err.Error()})
	}
	return p.run()
}

// process is the servo's side of things.
type process struct {
	gateway *net.UnixConn
	leave   chan os.Signal // SIGTERM, or the gateway's hang-up as SIGHUP
	leaving chan struct{}
	spec    shared.LaunchSpec
	lock    statedir.Entry
	loop    *Loop
}

func (p *process) open(drivers hal.Drivers) error {
	if err := gob.NewDecoder(os.Stdin).Decode(&p.spec); err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	arm := &p.spec.Arm
	driver, ok := drivers.Arms[arm.Driver]
	if !ok {
		return fmt.Errorf("the servo process has no driver %q: pass the same drivers at the start of main", arm.Driver)
	}
	linkFile := os.NewFile(shared.LinkFD, "link")
	defer linkFile.Close()
	segment, err := shm.Map(linkFile, shm.ReadWrite)
	if err != nil {
		return err
	}
	helper := &Helper{Topics: make([]*topic.Writer, shared.TopicsPerGroup*len(arm.Groups))}
	for i := range helper.Topics {
		file := os.NewFile(uintptr(shared.FirstTopicFD+i), "joints")
		defer file.Close()
		if helper.Topics[i], err = topic.OpenWriter(file); err != nil {
			return err
		}
	}
	p.watchForLeave(helper)

	if err := shared.ClaimDevice(p.spec.LockFile); err != nil {
		return err
	}
	if p.lock, err = statedir.Note(p.spec.LockFile); err != nil {
		return err
	}
	core, err := Open(arm, driver, shared.EStopFD, p.spec.EStopped)
	if err != nil {
		return err
	}
	p.loop = New(core, shared.DivideLink(segment.Bytes(), arm), &p.spec, helper, shared.ReportBellFD)
	segment.Touch()
	return nil
}

// watchForLeave starts before the driver opens, so that a servo stuck there does not outlive its gateway for long.
func (p *process) watchForLeave(helper *Helper) {
	p.leaving = make(chan struct{})
	go func() {
		helper.serve(p.gateway)
		p.leave <- unix.SIGHUP
	}()
	go func() {
		<-p.leave
		close(p.leaving)
		// Counting short sleeps gives a servo that was frozen meanwhile its time to brake.
		for range leaveWithin / (100 * time.Millisecond) {
			time.Sleep(100 * time.Millisecond)
		}
		os.Exit(1)
	}()
}

func (p *process) run() error {
	// The loop keeps one P. The helper and a driver's goroutines must never want it.
	runtime.GOMAXPROCS(4)
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(memoryLimit)
	debug.FreeOSMemory()

	var dynamics []hal.Dynamics
	if arm, ok := p.loop.Device.(hal.Sluggish); ok {
		dynamics = arm.Dynamics()
	}
	realtime := p.spec.Realtime
	thread := rt.Thread{Name: "awp-servo", Priority: realtime.ServoPriority}
	if p.spec.Index < len(realtime.ServoCPUs) {
		thread.CPUs = realtime.ServoCPUs[p.spec.Index:][:1]
	}
	refused := rt.LockMemory()
	if realtime.KeepCPUsAwake {
		refused = append(refused, keepCPUsAwake()...)
	}
	_ = rt.PrioritizeProcess(thread.Priority) // the loop's thread meets the same refusal
	closed := make(chan error)
	grant := rt.Go(thread, func() {
		p.loop.Run(p.loop.untilLeft(p.loop.metronome(p.spec.Arm.Period(), realtime.EarlyWake)), p.loop)
		p.loop.status.Closing.Store(true)
		closed <- p.loop.Device.Close()
	})

	for start := time.Now(); !p.loop.settled.Load() && time.Since(start) < settleWithin; {
		time.Sleep(time.Millisecond)
	}
	// If this fails the gateway is gone, as the helper finds too.
	_ = p.greet(shared.Greeting{Dynamics: dynamics, Process: shared.Process{
		PID: os.Getpid(), ThreadID: grant.ThreadID, Priority: grant.Priority, Refused: append(grant.Refused, refused...),
	}})
	<-p.leaving
	p.loop.leaving.Store(true)
	return errors.Join(<-closed, p.recordEStop())
}

// recordEStop leaves word of a demand that a dead or frozen gateway never heard of. The loop must have ended.
func (p *process) recordEStop() error {
	demanded := p.loop.engagedNS != math.MinInt64 && p.loop.Status()&packed.EStopped != 0
	if !demanded || !p.spec.Arm.Info.Simulated || p.lock.Check() != nil {
		return nil
	}
	return p.spec.Dir.RecordEStop("")
}

func (p *process) greet(g shared.Greeting) error {
	g.Error = g.Error[:min(len(g.Error), shared.MaxMessageBytes/8)] // JSON may take six bytes for one
	message, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return shm.Send(p.gateway, message)
}

// keepCPUsAwake keeps every CPU out of the idle states that take time to leave, until this process
// ends, and returns what was refused. It costs power.
func keepCPUsAwake() []rt.Refusal {
	const device = "/dev/cpu_dma_latency"
	// The request stands while the descriptor is open, so it is never closed.
	fd, err := unix.Open(device, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		var zeroMicroseconds [4]byte
		_, err = unix.Write(fd, zeroMicroseconds[:])
	}
	if err != nil {
		return []rt.Refusal{{
			Setting: "keeping the CPUs awake",
			Reason:  err.Error(),
			Remedy:  "let this user write to " + device + " (a udev rule, docker `--device " + device + "`)",
		}}
	}
	return nil
}
