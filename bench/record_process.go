package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

// recorder is `awp-edge record`, run from this same program.
type recorder struct {
	*exec.Cmd
	path    string
	report  bytes.Buffer
	drained chan struct{}
}

type recorded struct {
	Seconds           float64
	Bytes             int64
	Messages, Dropped map[string]uint64
}

func (r *recorded) dropped() (all uint64) {
	for _, count := range r.Dropped {
		all += count
	}
	return all
}

func startRecorder(world *isolatedWorld) (*recorder, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r := &recorder{path: filepath.Join(string(world.dir), "bench.mcap"), drained: make(chan struct{})}
	r.Cmd = exec.Command(program, "record", "--json", "--state-dir", string(world.dir), r.path)
	r.Stdout = &r.report
	progress, err := r.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := r.Start(); err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(progress).ReadBytes('\n')
	if !bytes.HasPrefix(line, []byte("recording:")) {
		return nil, fmt.Errorf("the recorder did not start: %s%w", line, r.Wait())
	}
	go func() { _, _ = io.Copy(io.Discard, progress); close(r.drained) }()
	return r, nil
}

// stop adds the recording's counts to the totals, and deletes it.
func (r *recorder) stop(totals *recorded) error {
	defer os.Remove(r.path)
	_ = r.Process.Signal(syscall.SIGINT)
	<-r.drained
	if err := r.Wait(); err != nil {
		return fmt.Errorf("the recorder: %w", err)
	}
	var own recorded
	if err := json.Unmarshal(r.report.Bytes(), &own); err != nil {
		return err
	}
	own.Seconds, own.Bytes = own.Seconds+totals.Seconds, own.Bytes+totals.Bytes
	for topic, count := range totals.Messages {
		own.Messages[topic] += count
	}
	for topic, count := range totals.Dropped {
		own.Dropped[topic] += count
	}
	*totals = own
	return nil
}

var anonymousLine = regexp.MustCompile(`RssAnon:\s*(\d+)`)

// anonymousKiB is zero for a process that has gone.
func anonymousKiB(pid int) (kib int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := anonymousLine.FindSubmatch(text); match != nil {
		kib, _ = strconv.Atoi(string(match[1]))
	}
	return kib
}
