package servo

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

type footprint struct{ descriptors, segments, heapKB int }

func footprintOf(pid int) footprint {
	proc := fmt.Sprintf("/proc/%d/", pid)
	anonymous := regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(must(os.ReadFile(proc + "status")))
	return footprint{
		descriptors: len(must(os.ReadDir(proc + "fd"))),
		segments:    strings.Count(string(must(os.ReadFile(proc+"maps"))), "memfd:"),
		heapKB:      must(strconv.Atoi(string(anonymous[1]))),
	}
}

func TestTenThousandPortsLeaveNothingBehind(t *testing.T) {
	r := newRig(t).start()
	r.stream(r.newAgent().source)
	link, command := must(topic.NewLink("agent")), must(topic.NewCommandPort("agent", 64))
	defer link.Close()
	defer command.Segment.Close()
	var lastID uint32
	churn := func(pairs int) {
		for range pairs {
			removeReader, err := r.Joints(0, false).AddReader(link.WriterEnd)
			r.check(err)
			id, removeWriter, err := r.AddWriter(99, command)
			r.check(err)
			if id <= lastID {
				t.Fatalf("port %d follows %d", id, lastID)
			}
			lastID = id
			removeReader()
			removeWriter()
		}
	}
	churn(1000)
	servo, gateway := footprintOf(r.Stats().PID), footprintOf(os.Getpid())
	churn(4000)
	after := footprintOf(r.Stats().PID)
	t.Logf("the servo went from %+v to %+v", servo, after)
	if after.descriptors != servo.descriptors || after.segments != servo.segments || after.heapKB > servo.heapKB+3<<10 {
		t.Fatal("the servo grew")
	}
	if after := footprintOf(os.Getpid()); after.descriptors > gateway.descriptors || r.Stats().Losses != 0 {
		t.Fatalf("the gateway went from %+v to %+v, and lost %d servos", gateway, after, r.Stats().Losses)
	}
}

func TestPortsPastTheLimitOrOfTheWrongKindAreRefused(t *testing.T) {
	r := newRig(t).start()
	wrong := must(os.Open(os.DevNull))
	defer wrong.Close()
	if _, _, err := r.AddWriter(99, topic.Port{Segment: wrong}); err == nil {
		t.Fatal("mapped a device as a command port")
	}
	if _, err := r.Joints(0, false).AddReader(topic.Port{}); err == nil {
		t.Fatal("took a port without files")
	}
	var last agent
	for range shared.MaxWriters {
		last = r.newAgent()
	}
	if _, _, err := r.AddWriter(99, topic.Port{Segment: wrong}); !errors.Is(err, shared.ErrTooManyWriters) {
		t.Fatalf("got %v", err)
	}
	last.remove()
	last.remove()
	r.newAgent()
}
