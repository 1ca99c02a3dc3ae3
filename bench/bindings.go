package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/rt"
)

const (
	answererRole = "bench-answerer"
	// bareFactor is how much slower than its library alone a binding may be.
	bareFactor = 1.3
	// A burst is at most this long, and this large unless it has only two frames.
	burstFrames, burstBytes = 1000, 8_000_000
)

var frameSizes = []struct {
	name  string
	bytes int
}{{"64B", 64}, {"100kB", 100_000}, {"6MB", largestAnswerBytes}}

func init() {
	register(suite{name: "bindings", duration: 30 * time.Second, open: openBindings, roles: map[string]func([]string) error{answererRole: playAnswerer}})
}

// way is one route between two processes: a binding, or its library alone.
type way struct {
	// serve starts the world's end for the life of its process. Dir is a temporary directory.
	serve func(dir string) (address string, err error)
	// dial's connection lasts until ctx ends.
	dial func(ctx context.Context, address string) (exchange, error)
}

// exchange sends a request, and returns once all of the answer is there.
type exchange func(request) error

type bindingsBench struct{ plan }

func openBindings(ctx context.Context) (_ *plan, err error) {
	dir, err := os.MkdirTemp("", "awp-bench")
	if err != nil {
		return nil, err
	}
	world := role.Command(answererRole, dir)
	input, _ := world.StdinPipe() // these fail only if Start does
	output, _ := world.StdoutPipe()
	ctx, hangUp := context.WithCancel(ctx)
	b := &bindingsBench{}
	if err = world.Start(); err == nil {
		err = b.connect(ctx, json.NewDecoder(output))
	}
	b.close = func() { hangUp(); _, _, _ = input.Close(), world.Wait(), os.RemoveAll(dir) }
	if err != nil {
		b.close()
		return nil, err
	}
	b.notes = append(b.notes,
		"A latency is a round trip between two processes: a latest-wins command of 64 B, then an observation of the named size.",
		"A throughput is that of bursts on a reliable channel. Under bare, the same bytes go through the library alone.",
		"Here shm copies each frame once. For the path that the servo and cameras take, see `bench shm`.")
	return &b.plan, nil
}

func (b *bindingsBench) connect(ctx context.Context, addresses *json.Decoder) error {
	for _, binding := range measuredBindings {
		for i, w := range binding.ways() {
			name := "bindings/" + binding.name + []string{"", "/bare"}[i]
			var address string
			if err := addresses.Decode(&address); err != nil {
				return fmt.Errorf("%s was not served: %w", name, err)
			}
			ask, err := w.dial(ctx, address)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			for _, size := range frameSizes {
				b.addTurn(name+"/"+size.name, size.bytes, ask)
				if i == 1 {
					b.targets = append(b.targets, target{name: "bindings/" + binding.name + "/" + size.name, baseline: name + "/" + size.name, percentile: 50, atMost: bareFactor})
				}
			}
		}
	}
	return nil
}

// addTurn spends three quarters of a turn on latency and the rest on throughput.
func (b *bindingsBench) addTurn(name string, size int, ask exchange) {
	rate := &Throughput{Name: name}
	b.throughputs = append(b.throughputs, rate)
	one, burst := request{size, 1}, request{size, max(2, min(burstFrames, burstBytes/size))}
	var frames, spentNS int64
	b.turns = append(b.turns, func(_ context.Context, duration time.Duration, into *round) error {
		if err := ask(one); err != nil { // wakes the path
			return fmt.Errorf("%s: %w", name, err)
		}
		latencies := into.histogram(name)
		err := repeatFor(duration*3/4, func() error { return ask(one) }, func(ns int64) { record(latencies, ns) })
		if err == nil {
			err = repeatFor(duration/4, func() error { return ask(burst) }, func(ns int64) { frames, spentNS = frames+int64(burst.count), spentNS+ns })
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		rate.FramesPerSecond = float64(frames) / time.Duration(spentNS).Seconds()
		rate.BytesPerSecond = rate.FramesPerSecond * float64(size)
		return nil
	})
}

// repeatFor times work at least once.
func repeatFor(duration time.Duration, work func() error, took func(ns int64)) error {
	for end := rt.Now() + int64(duration); ; {
		start := rt.Now()
		if err := work(); err != nil {
			return err
		}
		now := rt.Now()
		if took(now - start); now >= end {
			return nil
		}
	}
}

// playAnswerer prints the address of every way, and serves until its input ends.
func playAnswerer(args []string) error {
	for i := range answer {
		answer[i] = byte(i) // untouched pages would all be one, and stay in the cache
	}
	for _, binding := range measuredBindings {
		for _, w := range binding.ways() {
			address, err := w.serve(args[0])
			if err == nil {
				err = json.NewEncoder(os.Stdout).Encode(address)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", binding.name, err)
			}
		}
	}
	_, _ = bufio.NewReader(os.Stdin).ReadByte()
	return nil
}
