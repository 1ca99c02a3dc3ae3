package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/rt"
)

const cpuLoadRole, awakeRole = "cpu-load", "awake"

// startCPULoad keeps every core busy at ordinary priority, from another process, until stop.
func startCPULoad() (stop func(), err error) { return startUntilStopped(role.Command(cpuLoadRole)) }

// keepAwake does what the kernel's idle=poll does, until stop: no CPU sleeps, and any other task takes one at once.
func keepAwake() (stop func(), err error) {
	cmd := role.Command(awakeRole)
	cmd.Env = append(cmd.Env, "GODEBUG=asyncpreemptoff=1", "GOGC=off") // so that Go leaves the spinners alone
	return startUntilStopped(cmd)
}

func startUntilStopped(cmd *exec.Cmd) (stop func(), err error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() { _, _ = input.Close(), cmd.Wait() }
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		stop()
		return nil, fmt.Errorf("%s did not start: %w", cmd.Args[0], err)
	}
	return stop, nil
}

// playCPULoad makes garbage and sweeps the caches, as a policy does, until its input closes.
func playCPULoad([]string) error {
	for range runtime.NumCPU() {
		go func() {
			kept := make([][]byte, 512)
			for i := 0; ; i++ {
				block := make([]byte, 32<<10)
				copy(block, kept[(i+1)%len(kept)])
				kept[i%len(kept)] = block
			}
		}()
	}
	return awaitStop()
}

func playAwake([]string) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	runtime.GOMAXPROCS(allowed.Count() + 1)
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		left--
		spinner := rt.Go(rt.Thread{Name: awakeRole, CPUs: []int{cpu}}, func() {
			for { //nolint:staticcheck // the process ends with its input
			}
		})
		if err := unix.SchedSetAttr(spinner.ThreadID, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0); err != nil {
			return err
		}
	}
	return awaitStop()
}

func awaitStop() error {
	fmt.Println("running")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
