package ringbuf

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/awp-edge/awp-edge/internal/stress"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// starts puts counters at zero, and just short of signed and unsigned overflow.
var starts = []uint64{0, math.MaxInt64 - 63, math.MaxUint64 - 63}

func randomRecord(random *rand.Rand, maxBytes int) (record []byte, split int) {
	record = make([]byte, random.IntN(maxBytes+1))
	for i := range record {
		record[i] = byte(random.Uint32())
	}
	return record, random.IntN(len(record) + 1)
}

func TestSlotMatchesAVariable(t *testing.T) {
	const capacity = 240
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		mem := make([]byte, SlotBytes(capacity))
		*word64(mem, 0) = starts[seed%3]
		writer, reader := must(NewSlotWriter(mem)), must(NewSlotReader(mem))
		reader.Discard()
		var latest []byte
		unread := false
		for step := range 500 {
			switch random.IntN(8) {
			case 0:
				writer = must(NewSlotWriter(mem))
			case 1:
				reader.Discard()
				unread = false
			case 2, 3, 4:
				record, split := randomRecord(random, capacity+10)
				if err := writer.Write(record[:split], record[split:]); errors.Is(err, ErrTooLarge) != (len(record) > capacity) {
					t.Fatalf("seed %d step %d: writing %d bytes: %v", seed, step, len(record), err)
				} else if err == nil {
					latest, unread = record, true
				}
			default:
				dst := make([]byte, capacity)
				ready, current := reader.Ready(), reader.Current()
				n, ok, err := reader.Read(dst)
				if err != nil || ok != unread || ready != unread || current == unread || ok && !bytes.Equal(dst[:n], latest) {
					t.Fatalf("seed %d step %d: ready %v, current %v, read %v, %v; unread %v", seed, step, ready, current, ok, err, unread)
				}
				unread = false
			}
		}
	}
}

func TestRingMatchesAQueue(t *testing.T) {
	const room = 512
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		mem := make([]byte, RingBytes(room))
		*word64(mem, 0), *word64(mem, ringConsumedOffset) = starts[seed%3], starts[seed%3]
		writer, reader := must(NewRingWriter(mem)), must(NewRingReader(mem))
		var queue [][]byte
		used := 0
		for step := range 500 {
			switch random.IntN(8) {
			case 0:
				writer, reader = must(NewRingWriter(mem)), must(NewRingReader(mem))
			case 1, 2, 3, 4:
				record, split := randomRecord(random, []int{16, 200, room + 16}[random.IntN(3)])
				var want error
				switch size := 8 + (len(record)+7)/8*8; {
				case size > room:
					want = ErrTooLarge
				case used+size > room:
					want = ErrFull
				default:
					queue, used = append(queue, record), used+size
				}
				if err := writer.Write(record[:split], record[split:]); err != want {
					t.Fatalf("seed %d step %d: %v, want %v", seed, step, err, want)
				}
			default:
				ready := reader.Ready()
				record, ok, err := reader.Read(nil)
				if err != nil || ok != (len(queue) > 0) || ready != ok || ok && !bytes.Equal(record, queue[0]) {
					t.Fatalf("seed %d step %d: read %v, %v with %d queued", seed, step, ok, err, len(queue))
				}
				if ok {
					queue, used = queue[1:], used-RecordBytes(len(record))
				}
			}
		}
	}
}

func TestPoolNeverPicksABufferInUse(t *testing.T) {
	const readers, quota, buffers = 3, 2, 3*2 + 2
	random := rand.New(rand.NewPCG(1, 0))
	pool := must(NewPool(make([]byte, PoolBytes(buffers, 100)), buffers))
	var pins []Pins
	for range readers {
		pins = append(pins, must(NewPins(make([]byte, 4*quota))))
	}
	held := map[[2]int]int{}
	for step, latest := 0, -1; step < 20000; step++ {
		picked := pool.Spare()
		if picked < 0 {
			picked = pool.Pick(latest, pins)
		}
		if picked < 0 || picked == latest {
			t.Fatalf("step %d: picked %d, latest %d", step, picked, latest)
		}
		for who, buffer := range held {
			if buffer == picked {
				t.Fatalf("step %d: picked %d, which %v holds", step, picked, who)
			}
		}
		latest = picked
		reader, place := random.IntN(readers), random.IntN(quota)
		pins[reader].Unpin(place)
		delete(held, [2]int{reader, place})
		if random.IntN(8) > 0 {
			place = pins[reader].Vacant()
			pins[reader].Pin(place, latest)
			held[[2]int{reader, place}] = latest
		}
	}
}

func TestUnfinishedWriteHidesNothingAndIsDiscarded(t *testing.T) {
	mem := make([]byte, SlotBytes(8))
	_ = must(NewSlotWriter(mem)).Write([]byte("whole"), nil)
	*word64(mem, 0) = 3
	dst := make([]byte, 8)
	if n, ok, err := must(NewSlotReader(mem)).Read(dst); !ok || err != nil || string(dst[:n]) != "whole" {
		t.Fatalf("read %q, %v, %v", dst[:n], ok, err)
	}
	reader := must(NewSlotReader(mem))
	reader.Discard()
	*word64(mem, 0) = 4
	if reader.Ready() {
		t.Fatal("a write begun before Discard counts as new")
	}
}

func TestScribblerCausesOnlyErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	slot, ring, pinned := make([]byte, SlotBytes(100)), make([]byte, RingBytes(256)), make([]byte, 8)
	slotWriter, slotReader := must(NewSlotWriter(slot)), must(NewSlotReader(slot))
	pool, pins := must(NewPool(make([]byte, PoolBytes(4, 1)), 4)), []Pins{must(NewPins(pinned))}
	dst := make([]byte, 100)
	var slotErrors, ringErrors int
	for range 50000 {
		clear(ring)
		ringWriter, ringReader := must(NewRingWriter(ring)), must(NewRingReader(ring))
		_, _ = slotWriter.Write(dst, nil), ringWriter.Write(dst, nil)
		for _, mem := range [][]byte{slot, ring, pinned} {
			stress.Scribble(random, mem)
		}
		if _, _, err := slotReader.Read(dst); err != nil {
			slotErrors++
		}
		slotReader = must(NewSlotReader(slot))
		for range 3 {
			_, _ = ringWriter.Write(dst, nil), must(NewRingWriter(ring)).Write(dst, nil)
			_, _, _ = must(NewRingReader(ring)).Read(nil)
			if record, _, err := ringReader.Read(nil); err != nil {
				ringErrors++
			} else if len(record) > 256 {
				t.Fatalf("a record of %d bytes", len(record))
			}
		}
		if pool.Pick(0, pins) < 1 {
			t.Fatal("scribbled pins emptied the pool")
		}
	}
	if slotErrors == 0 || ringErrors == 0 {
		t.Fatalf("the scribbler was noticed %d and %d times", slotErrors, ringErrors)
	}
}

func TestBadGeometryIsRefused(t *testing.T) {
	for _, mem := range [][]byte{nil, make([]byte, 100), make([]byte, 300), make([]byte, 513)[1:]} {
		_, slotErr := NewSlotReader(mem)
		_, ringErr := NewRingReader(mem)
		_, poolErr := NewPool(mem, 2)
		if slotErr != ErrGeometry || ringErr != ErrGeometry || poolErr != ErrGeometry {
			t.Errorf("%d bytes: %v, %v, %v", len(mem), slotErr, ringErr, poolErr)
		}
	}
}
