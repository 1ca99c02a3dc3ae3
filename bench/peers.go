package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const peerRounds = 20

// ours is the system that this program plays itself. The others are programs in the peers' directory.
const ours = "shm"

// system is one way to carry frames.
type system struct {
	name string
	// waits are the ways in which its reader can wait.
	waits []string
	// maxBytes is zero for one that takes every size.
	maxBytes int
}

var (
	anyWait    = []string{"spin", "wake", "timed"}
	spinOrWake = []string{"spin", "wake"}
	wakeOnly   = []string{"wake"}
)

var systems = []system{
	{ours, anyWait, 0}, {"floor", spinOrWake, smallFrameBytes}, {"iceoryx2", spinOrWake, 0},
	{"iceoryx2-semaphore", wakeOnly, 0}, {"iceoryx2-blackboard", spinOrWake, smallFrameBytes},
	{"zenoh", wakeOnly, 0}, {"cyclonedds", wakeOnly, 0}, {"unix", spinOrWake, 0},
	{ours + "-python", anyWait, 0}, {"iceoryx2-python", spinOrWake, 0}, {"zenoh-python", wakeOnly, 0},
}

func inPython(name string) bool { return strings.HasSuffix(name, "-python") }

func installed(peersDir, name string) bool {
	_, err := os.Stat(filepath.Join(peersDir, name))
	return err == nil || name == ours
}

// workload is one size of frame and one way to wait, back to back and paced.
type workload struct {
	waiting, size string
	bytes         int
	rateHz        int
	// Ours may take these multiples of the time of the floor, of iceoryx2's queue and of the fastest peer,
	// and of the CPU time of iceoryx2's reader. Zero sets no target.
	ofFloor, ofIceoryx2, ofPeers, ofCPU float64
	withPython, withLoad, withTimed     bool
}

var workloads = []workload{
	{waiting: "spin", size: "64B", bytes: smallFrameBytes, rateHz: 1000, ofFloor: 1.5, ofIceoryx2: 0.7, withPython: true},
	{waiting: "spin", size: "4kB", bytes: 4096, rateHz: 1000},
	{waiting: "spin", size: "6MB", bytes: imageFrameBytes, rateHz: 30, ofPeers: 0.8, withPython: true},
	{waiting: "wake", size: "64B", bytes: smallFrameBytes, rateHz: 1000, ofFloor: 1.1, ofPeers: 1, withPython: true, withLoad: true, withTimed: true},
	{waiting: "wake", size: "4kB", bytes: 4096, rateHz: 1000, ofPeers: 1},
	{waiting: "wake", size: "6MB", bytes: imageFrameBytes, rateHz: 30, ofPeers: 1, ofCPU: 2, withPython: true},
}

// A timed reader may take these shares of the time of iceoryx2's blocking one, and of a core.
const timedOfBlocking, timedOfCore = 0.2, 0.15

// peerSuites has only the comparisons of frames if rows is not nil, and of those only the rows that match.
func peerSuites(dir string, rows *regexp.Regexp) map[string]suite {
	all := map[string]suite{
		"readers": {name: "readers", duration: 9 * time.Second, open: func(context.Context) (*plan, error) { return openReaders(dir) }},
		"policy":  {name: "policy", duration: 24 * time.Second, open: func(ctx context.Context) (*plan, error) { return openPolicy(ctx, dir) }},
		"submit":  {name: "submit", duration: 30 * time.Second, open: func(ctx context.Context) (*plan, error) { return openSubmit(ctx, dir) }},
		"loop":    suites["loop"],
		"lag":     lagSuite(filepath.Join(dir, "ruckig")),
	}
	if rows != nil {
		clear(all)
	}
	for _, w := range workloads {
		chosen := slices.DeleteFunc(w.rows(), func(r row) bool { return rows != nil && !rows.MatchString(r.name) })
		var duration time.Duration
		for _, r := range chosen {
			duration += peerRounds * r.turn
		}
		if name := w.waiting + "-" + w.size; len(chosen) > 0 {
			all[name] = suite{name: name, duration: duration, open: func(context.Context) (*plan, error) { return w.open(dir, chosen) }}
		}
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
	c.plot = func(name string) string {
		_, work, _ := strings.Cut(name, "/")
		return strings.Replace(work, "timed/", "wake/", 1)
	}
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
	case strings.HasPrefix(name, ours):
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

func (c *contest) addBackToBack(crew *crew, name string, weight float64) {
	c.addTurn(weight, false, func(duration time.Duration, into *round) error {
		result, err := crew.order(endOrder{periodNS: int64(duration)})
		into.recordAll(name, result.writer)
		return err
	})
}

// addRivals compares one of ours with every peer in the same language, at the same work.
func (c *contest) addRivals(own, work string, atMost float64) {
	for _, peer := range systems {
		if peer.name != own && peer.name != "floor" && inPython(peer.name) == inPython(own) {
			c.targets = append(c.targets, target{name: own + work, baseline: peer.name + work, percentile: 50, atMost: atMost, rival: true})
		}
	}
}

// row is one result, which has a crew to itself.
type row struct {
	name, system string
	setup        endSetup // twoWay if back to back
	loaded       bool
	turn         time.Duration // by default
}

// work ends the name of a row that is back to back, and pacedWork that of the others.
func (w workload) work(waiting string) string { return "/" + waiting + "/" + w.size }

func (w workload) pacedWork(waiting string) string {
	return w.work(waiting) + "/" + strings.Replace(fmt.Sprint(w.rateHz, "Hz"), "000", "k", 1)
}

func (w workload) pacedTurn() time.Duration {
	return max(100*time.Millisecond, 8*time.Second/time.Duration(w.rateHz))
}

func (w workload) rows() (rows []row) {
	for _, s := range systems {
		if s.maxBytes != 0 && w.bytes > s.maxBytes || inPython(s.name) && !w.withPython {
			continue
		}
		for _, waiting := range s.waits {
			if waiting != w.waiting && (waiting != "timed" || !w.withTimed) {
				continue
			}
			setup := endSetup{readers: 1, bytes: w.bytes, waiting: waiting}
			paced := row{s.name + w.pacedWork(waiting), s.name, setup, false, w.pacedTurn()}
			if setup.twoWay = true; !inPython(s.name) && waiting != "timed" {
				rows = append(rows, row{s.name + w.work(waiting), s.name, setup, false, 20 * time.Millisecond})
			}
			if rows = append(rows, paced); w.withLoad {
				paced.name, paced.loaded = paced.name+"/load", true
				rows = append(rows, paced)
			}
		}
	}
	return rows
}

func (w workload) open(peersDir string, rows []row) (*plan, error) {
	c := newContest(peersDir)
	for _, r := range rows {
		switch crew, err := c.enter(r.system, r.setup); {
		case err != nil:
			return nil, err
		case crew == nil:
		case r.setup.twoWay:
			c.addBackToBack(crew, r.name, float64(r.turn)/float64(w.pacedTurn()))
		default:
			c.addPaced(crew, r.name, "", w.rateHz, r.loaded)
		}
	}
	compare := func(name, baseline string, atMost float64) {
		c.targets = append(c.targets, target{name: name, baseline: baseline, percentile: 50, atMost: atMost})
	}
	paced := w.pacedWork(w.waiting)
	for _, work := range []string{w.work(w.waiting), paced, paced + "/load"} {
		compare(ours+work, "floor"+work, w.ofFloor)
		if w.ofIceoryx2 != 0 {
			compare(ours+work, "iceoryx2"+work, w.ofIceoryx2)
		}
		c.addRivals(ours, work, w.ofPeers)
		c.addRivals(ours+"-python", work, 0.5)
	}
	for _, language := range []string{"", "-python"} {
		own, peer := ours+language, "iceoryx2"+language+paced
		if w.ofCPU != 0 {
			c.targets = append(c.targets, target{name: own + paced, baseline: peer, cpu: true, atMost: w.ofCPU})
		}
		if timed := own + w.pacedWork("timed"); w.withTimed {
			compare(timed, peer, timedOfBlocking)
			compare(timed+"/load", peer+"/load", 0)
			c.targets = append(c.targets, target{name: timed, cpu: true, atMost: timedOfCore})
		}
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
