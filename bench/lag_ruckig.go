package bench

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed peers/ruckig_lag.py
var ruckigScript string

func ruckigVersion(ctx context.Context, python string) (string, error) {
	output, err := exec.CommandContext(ctx, python, "-I", "-c", "import ruckig; print(ruckig.__version__)").Output()
	return strings.TrimSpace(string(output)), err
}

// replayInRuckig returns Ruckig's positions when it is given each setpoint, and when it is aimed ahead of it.
func replayInRuckig(ctx context.Context, python string, run lagRun) (given, ahead []sample, err error) {
	request, err := json.Marshal(map[string]any{"limits": run.limits, "setpoints": run.sent, "ticks": run.applied})
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, python, "-I", "-c", ruckigScript)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), os.Stderr
	output, err := cmd.Output()
	var answer struct{ Given, Ahead []sample }
	if err == nil {
		err = json.Unmarshal(output, &answer)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("run Ruckig: %w", err)
	}
	return answer.Given, answer.Ahead, nil
}
