package bench

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

// estopAllowance is what an e-stop may take beyond one servo period.
const estopAllowance = 200 * time.Microsecond

func init() {
	register(suite{
		name: "isolation", duration: 2 * time.Minute, open: openIsolation,
		roles: map[string]func([]string) error{isolatedWorldRole: playIsolatedWorld, readerRole: playReader, scraperRole: playScraper, tardyRole: playTardyPolicy},
	})
}

// isolationBench times a stop, and the servo, while other sessions read two 1080p cameras or fail to.
type isolationBench struct {
	plan
	world *isolatedWorld
	probe *stopProbe
}

func openIsolation(ctx context.Context) (_ *plan, err error) {
	b := &isolationBench{}
	if b.world, err = startIsolatedWorld(waitingRobot); err != nil {
		return nil, err
	}
	if b.probe, err = openStopProbe(ctx, b.world, nil); err != nil {
		b.world.close()
		return nil, err
	}
	b.close = func() { b.probe.close(); b.world.close() }
	b.notes = append(b.notes,
		"Under none the cameras rest. Under none/load they rest too, and other processes keep every core busy.",
		"Under inline/own the measuring connection carries the pictures itself, so an answer can wait for one whole frame.")
	for _, refusal := range b.probe.refused {
		b.notes = append(b.notes, "For the measuring client, "+refusal.String())
	}

	b.turns = append(b.turns, b.withoutCameras, b.withOwnPictures, b.withFrozenConsole, b.withScraper)
	b.expect("console/frozen")
	b.expect("scraped")
	b.addTardyPolicy("policy/slow", answerWait*3/4)
	b.addTardyPolicy("policy/late", answerWait*11/10)
	for _, binding := range b.probe.bindings {
		b.addReaders(binding)
	}
	return &b.plan, nil
}

// expect holds a condition to the four targets.
func (b *isolationBench) expect(condition string) {
	b.targets = append(b.targets,
		target{name: "control/" + condition, baseline: "control/none", percentile: 99, atMost: 2},
		target{name: "cancel/" + condition, baseline: "control/" + condition, plusNS: int64(loopPeriod), percentile: 99, atMost: 1},
		target{name: "estop/" + condition, plusNS: int64(loopPeriod + estopAllowance), percentile: 99, atMost: 1},
		target{name: "servo/" + condition, baseline: "servo/none", percentile: 99, atMost: 1.5})
}

func (b *isolationBench) withoutCameras(_ context.Context, duration time.Duration, into *round) error {
	if err := b.probe.measure("none", duration/2, into); err != nil {
		return err
	}
	stop, err := startCPULoad()
	if err != nil {
		return err
	}
	defer stop()
	return b.probe.measure("none/load", duration/2, into)
}

// addReaders gives a binding a turn in which a reader takes all that it can, and is then frozen.
func (b *isolationBench) addReaders(binding string) {
	b.expect(binding + "/saturating")
	b.expect(binding + "/stalled")
	var pictures int
	var reading time.Duration
	note := len(b.notes)
	b.notes = append(b.notes, "")
	b.turns = append(b.turns, func(_ context.Context, duration time.Duration, into *round) error {
		reader, err := b.world.start(readerRole, binding, "left", "right")
		if err != nil {
			return err
		}
		defer reader.end()
		before, _ := reader.count() // a failure shows again below
		began := time.Now()
		if err := b.probe.measure(binding+"/saturating", duration/2, into); err != nil {
			return err
		}
		count, err := reader.count()
		if err != nil {
			return err
		}
		pictures, reading = pictures+count-before, reading+time.Since(began)
		b.notes[note] = fmt.Sprintf("The saturating reader on %s got %.1f of 60 pictures a second.", binding, float64(pictures)/reading.Seconds())
		_ = reader.Process.Signal(syscall.SIGSTOP)
		return b.probe.measure(binding+"/stalled", duration/2, into)
	})
}

func (b *isolationBench) withOwnPictures(_ context.Context, duration time.Duration, into *round) error {
	return b.probe.subscribed([]string{"left", "right"}, func() error { return b.probe.measure("inline/own", duration/2, into) })
}

// withFrozenConsole stands for a browser tab that has stopped.
func (b *isolationBench) withFrozenConsole(_ context.Context, duration time.Duration, into *round) error {
	console, err := b.world.start(readerRole, "ws", "left_jpeg", "right_jpeg", "joints", "arm_state")
	if err != nil {
		return err
	}
	defer console.end()
	_ = console.Process.Signal(syscall.SIGSTOP)
	return b.probe.measure("console/frozen", duration/2, into)
}

// withScraper asks for /metrics and /status without pause, while a policy reads the cameras.
func (b *isolationBench) withScraper(_ context.Context, duration time.Duration, into *round) error {
	reader, err := b.world.start(readerRole, "shm", "left", "right")
	if err != nil {
		return err
	}
	defer reader.end()
	scraper, err := b.world.start(scraperRole, "/metrics", "/status")
	if err != nil {
		return err
	}
	defer scraper.end()
	if err := b.probe.measure("scraped", duration/2, into); err != nil {
		return err
	}
	_, err = scraper.count() // fails if it has given up
	return err
}
