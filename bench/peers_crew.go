package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/rt"
)

// crew is the running ends of one system, the writer first.
type crew struct {
	system string
	dir    string
	ends   []*helperProcess
}

// endCommand gives a system that reads in Python the writer of its compiled form.
func endCommand(peersDir, system string, setup endSetup) *exec.Cmd {
	compiled, inPython := strings.CutSuffix(system, "-python")
	switch {
	case inPython && setup.index > 0:
		return exec.Command(filepath.Join(peersDir, system), setup.arguments()...)
	case compiled == ours:
		return role.Command(endRole, setup.arguments()...)
	}
	return exec.Command(filepath.Join(peersDir, compiled), setup.arguments()...)
}

// startCrew puts every thread of the writer on one core, and of the readers on another.
func startCrew(peersDir, system string, setup endSetup) (c *crew, err error) {
	cpus, err := twoCores()
	if err != nil {
		return nil, err
	}
	if setup.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return nil, err
	}
	c = &crew{system: system, dir: setup.dir}
	for setup.index = 0; setup.index <= setup.readers && err == nil; setup.index++ {
		starter := side{cpu: cpus[min(setup.index, 1)]}
		err = starter.pinned(func() error { return c.start(endCommand(peersDir, system, setup)) })
	}
	if err == nil {
		_, err = c.replies()
	}
	if err == nil { // lets discovery finish, and touches the buffers
		_, err = c.pace(time.Millisecond, 100)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *crew) start(cmd *exec.Cmd) (err error) {
	end := &helperProcess{Cmd: cmd}
	cmd.Stderr = os.Stderr
	var output io.Reader
	var inputErr error
	end.input, inputErr = cmd.StdinPipe()
	output, err = cmd.StdoutPipe()
	if err := errors.Join(inputErr, err); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	end.output = bufio.NewReader(output)
	c.ends = append(c.ends, end)
	return nil
}

func (c *crew) close() {
	for _, end := range c.ends {
		_ = end.input.Close()
	}
	for _, end := range c.ends {
		stuck := time.AfterFunc(time.Second, func() { _ = end.Process.Kill() })
		_ = end.Wait()
		stuck.Stop()
	}
	_ = os.RemoveAll(c.dir)
}

func (c *crew) replies() ([]endReply, error) {
	replies := make([]endReply, len(c.ends))
	for i, end := range c.ends {
		var err error
		if replies[i], err = readEndReply(end.output); err != nil {
			return nil, fmt.Errorf("end %d of %s has failed: %w", i, c.system, err)
		}
	}
	return replies, nil
}

// outcome is what a crew made of one order.
type outcome struct {
	writer, readers []int64 // their samples
	cpu             cpuUse  // the readers'
}

func (c *crew) order(o endOrder) (result outcome, err error) {
	began := rt.Now()
	for _, end := range c.ends {
		fmt.Fprintln(end.input, o.startNS, o.periodNS, o.frames) // a failure shows in the reply
	}
	replies, err := c.replies()
	if err != nil {
		return result, err
	}
	result.writer, result.cpu.elapsedNS = replies[0].samples, rt.Now()-began
	for _, reply := range replies[1:] {
		result.readers = append(result.readers, reply.samples...)
		result.cpu.usedNS += reply.cpuNS
	}
	return result, nil
}

func (c *crew) pace(period time.Duration, frames int64) (outcome, error) {
	const readyWithinNS = 6_000_000
	return c.order(endOrder{rt.Now() + readyWithinNS + int64(period), int64(period), frames})
}
