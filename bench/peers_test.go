package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
)

func TestAStallIsChargedForEveryFrameThatItDelayed(t *testing.T) {
	const periodNS = int64(time.Hour)
	order := endOrder{startNS: rt.Now(), periodNS: periodNS, frames: 4}
	arrivals := []int64{order.startNS - periodNS, order.startNS, order.startNS + 3*periodNS}
	var reply endReply
	err := order.readPaced(path{receive: func() (uint64, error) {
		number := arrivals[0]
		arrivals = arrivals[1:]
		return uint64(number), nil
	}}, reply.add)
	if s := reply.samples; err != nil || len(s) != 4 || s[1]-s[2] != periodNS || s[2]-s[3] != periodNS {
		t.Errorf("%v, %v", s, err)
	}
}

func TestPeersTakeTurnsAndOneThatFailsIsLeftOut(t *testing.T) {
	if _, err := twoCores(); err != nil {
		testenv.Skip(t, "%v", err)
	}
	if _, err := exec.LookPath("cc"); err != nil {
		testenv.Skip(t, "%v", err)
	}
	dir := t.TempDir()
	if output, err := exec.Command("cc", "-pthread", "-o", filepath.Join(dir, "unix"), "peers/end.c", "peers/unix.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := os.WriteFile(filepath.Join(dir, "iceoryx2"), []byte("#!/bin/sh\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	chosen := peerSuites(dir, regexp.MustCompile(`^(shm|unix)/wake/4kB|^iceoryx2/wake/4kB$`))
	if len(chosen) != 1 {
		t.Errorf("the rows chose %d suites", len(chosen))
	}
	p, err := chosen["wake-4kB"].open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	var r round
	for _, measure := range p.turns {
		if err := measure(t.Context(), time.Millisecond, &r); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"shm/wake/4kB", "shm/wake/4kB/1kHz", "unix/wake/4kB", "unix/wake/4kB/1kHz"}; !slices.Equal(r.names, want) {
		t.Errorf("measured %v", r.names)
	}
	for name, h := range r.histograms {
		if h.TotalCount() == 0 || h.Min() == 0 {
			t.Errorf("%s has %d samples, from %d ns", name, h.TotalCount(), h.Min())
		}
	}
	if len(p.notes) != 1 || !strings.Contains(p.notes[0], "iceoryx2 is left out") {
		t.Errorf("%q", p.notes)
	}
}
