package topic

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/stress"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

func TestMain(m *testing.M) {
	role.Play("writer", writeForever)
	role.Play("scribbler", scribbleForever)
	os.Exit(m.Run())
}

// writeForever numbers its frames by the clock, so that a successor's are greater.
func writeForever([]string) error {
	w := must(OpenWriter(os.NewFile(3, "topic")))
	must(w.AddReader(Port{Segment: os.NewFile(4, "port"), Doorbell: os.NewFile(5, "doorbell")}))
	for n := uint64(time.Now().UnixNano()); ; n++ {
		if err := publish(w, n); err != nil {
			return err
		}
	}
}

func scribbleForever([]string) error {
	random := rand.New(rand.NewPCG(1, 0))
	port, command := must(shm.Map(os.NewFile(3, "port"), shm.ReadWrite)), must(shm.Map(os.NewFile(4, "command"), shm.ReadWrite))
	for {
		stress.Scribble(random, port.Bytes())
		stress.Scribble(random, command.Bytes())
	}
}

func TestHeldFramesStayWholeWhileWritersRaceAndDie(t *testing.T) {
	for _, size := range []int{MaxSlotPayloadBytes, 20000} {
		segment, link, ctx := must(Create("test", Geometry{MaxPayloadBytes: size})), must(NewLink("r")), bounded(t)
		r := must(OpenReader(segment.File(), link.ReaderEnd, shm.BlockThread))
		var held [DefaultQuota]bindings.Received
		var last uint64
		for life := range 4 {
			born := uint64(time.Now().UnixNano())
			kill := stress.Start(t, "writer", segment.File(), link.WriterEnd.Segment, link.WriterEnd.Doorbell)
			for n, start := 0, time.Now(); last < born || n < 10 || time.Since(start) < 200*time.Millisecond; n++ {
				into := &held[n%len(held)]
				if into.Payload != nil && stress.Check(t, into.Payload) != into.Seq {
					t.Fatalf("frame %d changed while held", into.Seq)
				}
				if err := r.Receive(ctx, time.Duration(life%2)*time.Millisecond, into); err != nil {
					t.Fatal(err)
				}
				if stress.Check(t, into.Payload) != into.Seq || into.Seq <= last {
					t.Fatalf("frame %d came after %d, or with another's payload", into.Seq, last)
				}
				last = into.Seq
			}
			kill()
		}
		for i := range held {
			held[i].Release()
		}
		r.Close()
		link.Close()
		_ = segment.Close()
	}
}

func TestScribblingAgentDisturbsNobodyElse(t *testing.T) {
	w, link := newTopic(t, Geometry{MaxPayloadBytes: 5000, MaxReaders: 2, Quota: 2}), must(NewLink("scribbler"))
	defer link.Close()
	must(w.AddReader(link.WriterEnd))
	honest, port := subscribe(t, w, "honest"), must(NewCommandPort("test", 64))
	defer port.Segment.Close()
	stress.Start(t, "scribbler", link.ReaderEnd.Segment, port.Segment)
	var held [2]bindings.Received
	defer held[0].Release()
	defer held[1].Release()
	var n, refused uint64
	stress.Until(t, "malformed commands", func() bool {
		n++
		into, other := &held[n%2], &held[(n+1)%2]
		if err := publish(w, n); err != nil || !must(honest.Poll(into)) || stress.Check(t, into.Payload) != n || n > 1 && stress.Check(t, other.Payload) != n-1 {
			t.Fatalf("frame %d: %v", n, err)
		}
		commands := must(OpenCommandReader(port))
		defer commands.Close()
		var frame wire.Frame
		if _, err := commands.Poll(&frame); err != nil {
			refused++
		} else if len(frame.Payload) > 64 {
			t.Fatalf("a command of %d bytes", len(frame.Payload))
		}
		return refused >= 2000
	})
}
