package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/awp-edge/awp-edge/internal/role"
)

const cpuLoadRole = "cpu-load"

// startCPULoad keeps every core busy at ordinary priority, from another process, until stop.
func startCPULoad() (stop func(), err error) {
	cmd := role.Command(cpuLoadRole)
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
		return nil, fmt.Errorf("the CPU load did not start: %w", err)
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
	fmt.Println("running")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
