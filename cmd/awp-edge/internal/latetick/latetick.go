// Package latetick traces an instance's servo and control threads, and finds the cause of each late tick.
package latetick

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

// Options say what to trace.
type Options struct {
	Dir      statedir.Dir
	Duration time.Duration
	// Started is called once the programs are in the kernel.
	Started func()
}

// Trace ends after the duration, with ctx, or when the instance or a servo does.
func Trace(ctx context.Context, options Options) (*Report, error) {
	first, err := status.Fetch(ctx, options.Dir)
	if err != nil {
		return nil, err
	}
	if err := checkNamespace(first); err != nil {
		return nil, err
	}
	j := newJudge(first)
	tracer, err := schedtrace.Start(threadIDs(first), schedtrace.Handler{Span: j.addSpan, Delay: j.addDelay})
	if err != nil {
		return nil, err
	}
	defer tracer.Close()
	startNS := rt.Now()
	options.Started()
	ctx, cancel := context.WithTimeout(ctx, options.Duration)
	defer cancel()
	// The gateway paces this loop, at a rate that keeps up with a 1 kHz servo whose every tick is late.
	for last := false; !last; {
		last = ctx.Err() != nil
		document, err := status.Fetch(context.WithoutCancel(ctx), options.Dir)
		if err != nil {
			j.report.EndedEarly = err.Error()
		} else if !slices.Equal(threadIDs(document), threadIDs(first)) {
			j.report.EndedEarly = "a servo was lost or replaced; what its thread waited behind may say why"
		}
		if err := tracer.Poll(); err != nil {
			return nil, err
		}
		if j.report.EndedEarly != "" {
			break
		}
		j.note(document)
		j.judgeUntil(rt.Now() - int64(holderPatience))
	}
	report := j.finish(rt.Now() - startNS)
	report.LostEvents, err = tracer.Lost()
	return report, err
}

// threadIDs has the arms' threads in their order, then the control thread.
func threadIDs(d *status.Document) (ids []int) {
	for _, arm := range d.Arms {
		ids = append(ids, arm.ThreadID)
	}
	return append(ids, d.ControlThreadID)
}

func checkNamespace(d *status.Document) error {
	for _, arm := range d.Arms {
		if arm.ThreadID == 0 {
			return fmt.Errorf("%s has no servo to trace: %s", arm.ID, arm.Fault)
		}
	}
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", d.PID, d.ControlThreadID))
	if strings.TrimSpace(string(name)) != "awp-control" {
		return errors.New("the instance's threads are not visible here: run trace in its container, or with `nsenter --pid --mount`")
	}
	return nil
}
