package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Log collects text from any goroutine.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has reports whether the text has appeared.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }

// Process is a child that ends with the test. A failed test shows its output.
type Process struct {
	PID    int
	Output Log // both streams, unless the command redirects them

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// Spawn starts a command.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Output
	}
	if cmd.Stderr == nil || cmd.Stderr == os.Stderr {
		cmd.Stderr = &p.Output
	}
	Check(t, cmd.Start())
	p.PID = cmd.Process.Pid
	go func() { p.err = cmd.Wait(); close(p.exited) }()
	t.Cleanup(func() {
		_ = p.Stop()
		if t.Failed() && p.Output.String() != "" {
			t.Logf("output of %s:\n%s", filepath.Base(cmd.Args[0]), &p.Output)
		}
	})
	return p
}

// Exited reports whether the process has ended, and its children have let go of its output.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status.
func (p *Process) Wait() error {
	p.t.Helper()
	Eventually(p.t, p.cmd.Args[0]+" to exit", p.Exited)
	return p.err
}

// Stop ends the process in good order, even a frozen one, and returns the exit status.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
	overdue := time.AfterFunc(Patience/2, func() { _ = p.cmd.Process.Kill() })
	defer overdue.Stop()
	return p.Wait()
}

// Signal sends a signal. After SIGKILL or SIGSTOP it returns once no thread runs any more.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	Check(p.t, p.cmd.Process.Signal(signal))
	if signal != syscall.SIGKILL && signal != syscall.SIGSTOP {
		return
	}
	for deadline := time.Now().Add(Patience); Running(p.PID); time.Sleep(100 * time.Microsecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("process %d runs on after %v", p.PID, signal)
		}
	}
}

// Running reports whether a process has a thread that is neither stopped nor dead.
func Running(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread)
		if end := bytes.LastIndex(stat, []byte(") ")); end >= 0 && !strings.ContainsRune("TtZX", rune(stat[end+2])) {
			return true
		}
	}
	return false
}
