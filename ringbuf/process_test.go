package ringbuf

import (
	"math"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/stress"
	"github.com/awp-edge/awp-edge/shm"
)

const stressRecordBytes = 8000

func TestMain(m *testing.M) {
	role.Play("slot", writeSlotForever)
	role.Play("ring", writeRingForever)
	os.Exit(m.Run())
}

func inherited() []byte { return must(shm.Map(os.NewFile(3, "segment"), shm.ReadWrite)).Bytes() }

func writeSlotForever([]string) error {
	mem, buffer := inherited(), make([]byte, stressRecordBytes)
	writer := must(NewSlotWriter(mem))
	// Prepared records keep the writer inside Write, where a kill does the most harm.
	var records [16][]byte
	for i := range records {
		records[i] = append(records[i], stress.Fill(buffer, uint64(i))...)
	}
	for n := 0; ; n++ {
		if err := writer.Write(nil, records[n%len(records)]); err != nil {
			return err
		}
	}
}

func writeRingForever([]string) error {
	writer, buffer := must(NewRingWriter(inherited())), make([]byte, stressRecordBytes)
	for n := uint64(0); ; {
		switch err := writer.Write(nil, stress.Fill(buffer, n)); err {
		case nil:
			n++
		case ErrFull:
			time.Sleep(time.Microsecond)
		default:
			return err
		}
	}
}

func segment(t *testing.T, size int) *shm.Segment {
	s := must(shm.Create("test", size))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestSlotAcrossProcessesWhoseWritersAreKilled(t *testing.T) {
	s := segment(t, SlotBytes(stressRecordBytes))
	*word64(s.Bytes(), 0) = math.MaxUint64 - 2001
	reader, dst := must(NewSlotReader(s.Bytes())), make([]byte, stressRecordBytes)
	reader.Discard()
	for killedMidWrite, lives := 0, 0; killedMidWrite < 3; lives++ {
		if lives == 200 {
			t.Fatal("no writer died in mid-write")
		}
		kill := stress.Start(t, "slot", s.File())
		reads, start := 0, time.Now()
		stress.Until(t, "records", func() bool {
			if n, ok, err := reader.Read(dst); err != nil {
				t.Fatal(err)
			} else if ok {
				stress.Check(t, dst[:n])
				reads++
			}
			// With one free core, the reader gets a single record in each time slice.
			return reads >= 10000 || reads >= 5 && time.Since(start) > 300*time.Millisecond
		})
		kill()
		if (atomic.LoadUint64(reader.cells[0].version)|atomic.LoadUint64(reader.cells[1].version))&1 == 1 {
			killedMidWrite++
		}
		n, ok, err := must(NewSlotReader(s.Bytes())).Read(dst)
		if !ok || err != nil {
			t.Fatalf("the dead writer's last record is lost: %v", err)
		}
		stress.Check(t, dst[:n])
	}
}

func TestRingAcrossProcessesWhoseWritersAreKilled(t *testing.T) {
	s := segment(t, RingBytes(1<<20))
	const start = math.MaxUint64 - 1<<21 + 1
	*word64(s.Bytes(), 0), *word64(s.Bytes(), ringConsumedOffset) = start, start
	reader := must(NewRingReader(s.Bytes()))
	var record []byte
	for range 4 {
		kill := stress.Start(t, "ring", s.File())
		next := uint64(0)
		take := func() (ok bool) {
			var err error
			if record, ok, err = reader.Read(record); err != nil {
				t.Fatal(err)
			}
			if ok {
				if n := stress.Check(t, record); n != next {
					t.Fatalf("record %d, want %d", n, next)
				}
				next++
			}
			return ok
		}
		stress.Until(t, "records", func() bool { return take() && next >= 5000 })
		kill()
		for take() {
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	slot, ring, buffer := make([]byte, SlotBytes(64)), make([]byte, RingBytes(256)), make([]byte, 64)
	slotWriter, slotReader := must(NewSlotWriter(slot)), must(NewSlotReader(slot))
	ringWriter, ringReader := must(NewRingWriter(ring)), must(NewRingReader(ring))
	if n := testing.AllocsPerRun(100, func() {
		_, _ = slotWriter.Write(buffer, nil), ringWriter.Write(buffer, nil)
		_, fromSlot, _ := slotReader.Read(buffer)
		_, fromRing, _ := ringReader.Read(buffer)
		if !fromSlot || !fromRing {
			t.Fatal("nothing to read")
		}
	}); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}
