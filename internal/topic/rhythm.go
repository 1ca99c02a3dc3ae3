package topic

import (
	"context"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

const (
	rhythmArrivals          = 8
	leastLeadNS, mostLeadNS = 10_000, 1_000_000
	leadsPerPeriod          = 6
)

// rhythm predicts a periodic channel's next frame from when the last ones came, so it needs no declared
// rate, follows a source whose clock drifts, and trusts nothing that a writer says. client/c/awp_rhythm.c is the same.
type rhythm struct {
	arrivalsNS [rhythmArrivals]int64 // of frames that were waited for, oldest first; zero until known
	// leadNS is how long before a frame is due the reader sets its alarm, and how long after it gives up.
	leadNS int64
}

// window is when to spin for the next frame. It is zero if there is no telling.
// Medians keep a late or missing frame from moving it.
func (r *rhythm) window(nowNS int64) (fromNS, untilNS int64) {
	var intervals, phases [rhythmArrivals - 1]int64
	for i := range intervals {
		intervals[i] = r.arrivalsNS[i+1] - r.arrivalsNS[i]
	}
	last, period := r.arrivalsNS[rhythmArrivals-1], median(intervals[:])
	if r.arrivalsNS[0] == 0 || period <= 0 || nowNS-last > rhythmArrivals*period {
		return 0, 0
	}
	for i := range phases {
		phases[i] = period/2 - (last-r.arrivalsNS[i+1]+period/2)%period
	}
	r.leadNS = min(max(r.leadNS, leastLeadNS), mostLeadNS, period/leadsPerPeriod)
	due := last + period + median(phases[:])
	for due+r.leadNS <= nowNS {
		due += period
	}
	return due - r.leadNS, due + r.leadNS
}

// note takes an arrival. The lead settles where about nine frames in ten are caught spinning.
func (r *rhythm) note(nowNS int64, caught bool) {
	switch {
	case r.arrivalsNS[0] == 0:
		r.leadNS = mostLeadNS
	case caught:
		r.leadNS -= r.leadNS / 128
	default:
		r.leadNS += r.leadNS / 16
	}
	copy(r.arrivalsNS[:], r.arrivalsNS[1:])
	r.arrivalsNS[rhythmArrivals-1] = nowNS
}

func median(values []int64) int64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// ReceiveTimed is Receive for a periodic channel: it sleeps until just before the next frame is due, and spins
// through that moment. A frame at any other time wakes it as usual. It needs shm.BlockThread.
func (r *Reader) ReceiveTimed(ctx context.Context, into *bindings.Received) (err error) {
	if err = bindings.ErrClosed; r.enter() {
		err = r.receiveTimed(ctx, into)
	}
	r.leave()
	return err
}

func (r *Reader) receiveTimed(ctx context.Context, into *bindings.Received) error {
	from, until := r.rhythm.window(rt.Now())
	var ok, caught bool
	var err error
	if from != 0 {
		if ok, err = r.block(ctx, from, into); !ok && err == nil {
			caught, err = r.spin(ctx, until-rt.Now(), into)
		}
	}
	if !ok && !caught && err == nil {
		_, err = r.block(ctx, shm.Never, into)
	}
	if err == nil {
		r.rhythm.note(rt.Now(), caught)
	}
	return err
}
