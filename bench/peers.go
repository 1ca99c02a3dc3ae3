package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const peerRounds = 20

// system is one way to carry frames. Those that are not ownEnds are programs in the peers' directory.
type system struct {
	name string
	// polls is false for one that always receives on a sleeping thread of its own.
	polls bool
}

var systems = []system{
	{"shm", true}, {"floor", true}, {"iceoryx2", true}, {"zenoh", false}, {"cyclonedds", false}, {"unix", true},
	{"shm-python", true}, {"iceoryx2-python", true}, {"zenoh-python", false},
}

func inPython(name string) bool { return strings.HasSuffix(name, "-python") }

func installed(peersDir, name string) bool {
	_, err := os.Stat(filepath.Join(peersDir, name))
	return err == nil || ownEnds[name] != nil && !inPython(name)
}

// workload is one size of frame and one way to wait, back to back and paced.
type workload struct {
	waiting, size string
	bytes         int
	rateHz        int
	duration      time.Duration
	// Ours may take these multiples of the floor and of the fastest peer. Zero sets no target.
	ofFloor, ofPeers float64
	withPython       bool
	withLoad         bool
}

var workloads = []workload{
	{waiting: "spin", size: "64B", bytes: smallFrameBytes, rateHz: 1000, duration: 10 * time.Second, ofFloor: 1.5, ofPeers: 0.7, withPython: true},
	{waiting: "spin", size: "4kB", bytes: 4096, rateHz: 1000, duration: 4 * time.Second},
	{waiting: "spin", size: "6MB", bytes: imageFrameBytes, rateHz: 30, duration: 30 * time.Second, ofPeers: 0.8, withPython: true},
	{waiting: "wake", size: "64B", bytes: smallFrameBytes, rateHz: 1000, duration: 40 * time.Second, ofFloor: 1.1, ofPeers: 1, withPython: true, withLoad: true},
	{waiting: "wake", size: "4kB", bytes: 4096, rateHz: 1000, duration: 7 * time.Second, ofPeers: 1},
	{waiting: "wake", size: "6MB", bytes: imageFrameBytes, rateHz: 30, duration: 45 * time.Second, ofPeers: 1, withPython: true},
}

func peerSuites(dir string) map[string]suite {
	all := map[string]suite{
		"readers": {name: "readers", duration: 9 * time.Second, open: func(context.Context) (*plan, error) { return openReaders(dir) }},
		"policy":  {name: "policy", duration: 24 * time.Second, open: func(ctx context.Context) (*plan, error) { return openPolicy(ctx, dir) }},
		"submit":  {name: "submit", duration: 30 * time.Second, open: func(ctx context.Context) (*plan, error) { return openSubmit(ctx, dir) }},
		"loop":    suites["loop"],
		"lag":     lagSuite(filepath.Join(dir, "ruckig")),
	}
	for _, w := range workloads {
		name := w.waiting + "-" + w.size
		all[name] = suite{name: name, duration: w.duration, open: func(context.Context) (*plan, error) { return w.open(dir) }}
	}
	return all
}

// contest is a plan whose turns are taken by crews.
type contest struct {
	plan
	peersDir string
	crews    []*crew
	weights  float64
}

func newContest(peersDir string) *contest {
	c := &contest{peersDir: peersDir}
	c.rounds = peerRounds
	c.plot = func(name string) string { _, work, _ := strings.Cut(name, "/"); return work }
	c.close = func() {
		for _, crew := range c.crews {
			crew.close()
		}
	}
	return c
}

// enter returns nil for a system that is not installed, and for a peer that does not start.
func (c *contest) enter(name string, setup endSetup) (*crew, error) {
	if !installed(c.peersDir, name) {
		return nil, nil
	}
	crew, err := startCrew(c.peersDir, name, setup)
	switch {
	case err == nil:
		c.crews = append(c.crews, crew)
	case ownEnds[name] != nil:
		c.close()
		return nil, err
	default:
		c.notes = append(c.notes, fmt.Sprintf("%s is left out at %d bytes: %v", name, setup.bytes, err))
	}
	return crew, nil
}

// addTurn shares a round's time by weight.
func (c *contest) addTurn(weight float64, loaded bool, measure func(duration time.Duration, into *round) error) {
	c.weights += weight
	c.turns = append(c.turns, func(_ context.Context, even time.Duration, into *round) error {
		if loaded {
			stop, err := startCPULoad()
			if err != nil {
				return err
			}
			defer stop()
		}
		return measure(time.Duration(float64(even)*float64(len(c.turns))*weight/c.weights), into)
	})
}

// addPaced records what sending costs too, if that has a name.
func (c *contest) addPaced(crew *crew, name, costName string, rateHz int, loaded bool) {
	period := time.Second / time.Duration(rateHz)
	c.addTurn(1, loaded, func(duration time.Duration, into *round) error {
		result, err := crew.pace(period, int64(duration/period)+1)
		into.recordAll(name, result.readers)
		into.addCPU(name, result.cpu)
		if costName != "" {
			into.recordAll(costName, result.writer)
		}
		return err
	})
}

func (c *contest) addBackToBack(crew *crew, name string) {
	c.addTurn(0.3, false, func(duration time.Duration, into *round) error {
		result, err := crew.order(endOrder{periodNS: int64(duration)})
		into.recordAll(name, result.writer)
		return err
	})
}

// addRivals compares one of ours with every peer in the same language, at the same work.
func (c *contest) addRivals(ours, work string, atMost float64) {
	for _, peer := range systems {
		if peer.name != ours && peer.name != "floor" && inPython(peer.name) == inPython(ours) {
			c.targets = append(c.targets, target{name: ours + work, baseline: peer.name + work, percentile: 50, atMost: atMost, rival: true})
		}
	}
}

func (w workload) open(peersDir string) (*plan, error) {
	c := newContest(peersDir)
	work := "/" + w.waiting + "/" + w.size
	paced := work + "/" + strings.Replace(fmt.Sprint(w.rateHz, "Hz"), "000", "k", 1)
	for _, s := range systems {
		if w.waiting == "spin" && !s.polls || inPython(s.name) && !w.withPython || s.name == "floor" && w.ofFloor == 0 {
			continue
		}
		crew, err := c.enter(s.name, endSetup{readers: 1, bytes: w.bytes, waiting: w.waiting, twoWay: !inPython(s.name)})
		if err != nil {
			return nil, err
		} else if crew == nil {
			continue
		}
		if !inPython(s.name) {
			c.addBackToBack(crew, s.name+work)
		}
		c.addPaced(crew, s.name+paced, "", w.rateHz, false)
		if w.withLoad {
			c.addPaced(crew, s.name+paced+"/load", "", w.rateHz, true)
		}
	}
	for _, work := range []string{work, paced, paced + "/load"} {
		c.targets = append(c.targets, target{name: "shm" + work, baseline: "floor" + work, percentile: 50, atMost: w.ofFloor})
		c.addRivals("shm", work, w.ofPeers)
		c.addRivals("shm-python", work, 0.5)
	}
	return &c.plan, nil
}

// openReaders lends each 6 MB frame to several sleeping readers, which share a core.
func openReaders(peersDir string) (*plan, error) {
	c := newContest(peersDir)
	publish := func(readers int) string { return fmt.Sprintf("/publish/6MB/readers=%d", readers) }
	for _, readers := range []int{1, 4, 16} {
		work := fmt.Sprintf("/wake/6MB/1kHz/readers=%d", readers)
		for _, name := range []string{"shm", "iceoryx2", "zenoh"} {
			crew, err := c.enter(name, endSetup{readers: readers, bytes: imageFrameBytes, waiting: "wake"})
			if err != nil {
				return nil, err
			} else if crew != nil {
				c.addPaced(crew, name+work, name+publish(readers), 1000, false)
			}
		}
		c.addRivals("shm", work, 1)
		if readers > 1 {
			c.targets = append(c.targets, target{name: "shm" + publish(readers), baseline: "shm" + publish(1), percentile: 50, atMost: float64(readers)})
		}
	}
	return &c.plan, nil
}
