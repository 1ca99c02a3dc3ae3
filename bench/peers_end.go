package bench

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
)

// An end is one process of a system under comparison. This file is awp-edge's, and peers/end.c and
// peers/end.py are the same for the others. The arguments are an endSetup. Each line of input is an
// order, "START PERIOD FRAMES", in nanoseconds:
//
//   - With frames, end 0 sends each at its due time, which is its number, and samples what sending
//     costs. The readers sample the time since each was due. One that was overwritten counts as
//     arriving with its successor, so a stall is charged for every frame that it delayed.
//   - With none, ends 0 and 1 bounce a number for PERIOD, as in the shm suite.
//
// An end replies once when it is open and once to each order, in native int64s: the CPU time that
// its process used, a count, and that many samples.

const (
	endRole = "bench-end"
	// The writer sleeps until this long before a frame is due, and spins for the rest.
	endEarlyWakeNS = 200_000
	writerPriority = 50
	// endPatience ends a process that has lost its partner, which would otherwise spin for ever.
	endPatience   = 30 * time.Second
	maxEndSamples = 1 << 20
)

// endSetup is peer_setup of peers/peer.h.
type endSetup struct {
	dir                   string
	index, readers, bytes int
	waiting               string // "spin", "wake" or, for awp-edge alone, "timed"
	twoWay                bool
}

func (s endSetup) arguments() []string {
	return []string{s.dir, strconv.Itoa(s.index), strconv.Itoa(s.readers), strconv.Itoa(s.bytes), s.waiting, strconv.FormatBool(s.twoWay)}
}

func parseEndSetup(args []string) (s endSetup, err error) {
	s.dir, s.waiting = args[0], args[4]
	_, err = fmt.Sscan(args[1]+" "+args[2]+" "+args[3]+" "+args[5], &s.index, &s.readers, &s.bytes, &s.twoWay)
	return s, err
}

type endOrder struct{ startNS, periodNS, frames int64 }

type endReply struct {
	cpuNS   int64
	samples []int64
}

func (r *endReply) add(ns int64) {
	if len(r.samples) < maxEndSamples {
		r.samples = append(r.samples, ns)
	}
}

func (r *endReply) write(w io.Writer) error {
	return binary.Write(w, binary.NativeEndian, append([]int64{r.cpuNS, int64(len(r.samples))}, r.samples...))
}

func readEndReply(from io.Reader) (endReply, error) {
	var head [2]int64
	if err := binary.Read(from, binary.NativeEndian, head[:]); err != nil {
		return endReply{}, err
	}
	if head[1] < 0 || head[1] > maxEndSamples {
		return endReply{}, errors.New("its output is not a reply")
	}
	reply := endReply{cpuNS: head[0], samples: make([]int64, head[1])}
	return reply, binary.Read(from, binary.NativeEndian, reply.samples)
}

// openOwnEnd opens what lasts as long as the process.
func openOwnEnd(setup endSetup) (p path, err error) {
	p.blocking = setup.waiting != "spin"
	place, keep := func(end int) string { return filepath.Join(setup.dir, strconv.Itoa(end)) }, func(func()) {}
	if setup.index == 0 || setup.twoWay {
		p.send, err = serveFrames(place(setup.index), topic.Geometry{MaxPayloadBytes: setup.bytes, MaxReaders: setup.readers}, keep)
	}
	if err == nil && (setup.index > 0 || setup.twoWay) {
		p.receive, err = readFrames(context.Background(), place(max(1-setup.index, 0)), setup.waiting, keep)
	}
	return p, err
}

func playEnd(args []string) error {
	runtime.GOMAXPROCS(4) // on one core the default is 1, which the measuring thread would keep
	setup, err := parseEndSetup(args)
	if err != nil {
		return err
	}
	impatience := time.AfterFunc(endPatience, func() { os.Exit(1) })
	p, err := openOwnEnd(setup)
	if err != nil {
		return err
	}
	reply := endReply{samples: slices.Repeat([]int64{1}, maxEndSamples)[:0]} // with its pages touched
	for orders := bufio.NewReader(os.Stdin); ; {
		impatience.Stop()
		if err := reply.write(os.Stdout); err != nil {
			return err
		}
		var order endOrder
		if _, ended := fmt.Fscanln(orders, &order.startNS, &order.periodNS, &order.frames); ended != nil {
			return nil
		}
		impatience.Reset(endPatience + time.Duration(order.periodNS*(order.frames+1)))
		if err := order.obey(p, setup.index == 0, &reply); err != nil {
			return err
		}
	}
}

// obey reads on an ordinary goroutine, as a policy does.
func (o endOrder) obey(p path, leads bool, reply *endReply) (err error) {
	reply.samples, reply.cpuNS = reply.samples[:0], -processCPUNS()
	switch {
	case o.frames > 0 && leads:
		result := make(chan error, 1)
		rt.Go(rt.Thread{Name: endRole, Priority: writerPriority}, func() { result <- o.writePaced(p, reply.add) })
		err = <-result
	case o.frames > 0:
		err = o.readPaced(p, reply.add)
	case leads:
		err = p.bounce(time.Duration(o.periodNS), reply.add)
	default:
		err = echo(p)
	}
	reply.cpuNS += processCPUNS()
	return err
}

func (o endOrder) writePaced(p path, sample func(ns int64)) error {
	_, err := sendAt(p, o.startNS-o.periodNS) // a rehearsal, which does not count
	for i := int64(0); i < o.frames && err == nil; i++ {
		var costNS int64
		costNS, err = sendAt(p, o.startNS+i*o.periodNS)
		sample(costNS)
	}
	return err
}

func sendAt(p path, dueNS int64) (costNS int64, err error) {
	wake := unix.NsecToTimespec(dueNS - endEarlyWakeNS)
	for errors.Is(unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, &wake, nil), unix.EINTR) {
		continue
	}
	began := spinUntil(dueNS)
	err = p.send(uint64(dueNS))
	return rt.Now() - began, err
}

func (o endOrder) readPaced(p path, sample func(ns int64)) error {
	for dueNS := o.startNS; dueNS < o.startNS+o.frames*o.periodNS; {
		number, err := p.receive()
		arrivedNS := rt.Now()
		if err != nil {
			return err
		}
		for ; dueNS <= int64(number); dueNS += o.periodNS {
			sample(arrivedNS - dueNS)
		}
	}
	return nil
}

func processCPUNS() int64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return used.Nano()
}
