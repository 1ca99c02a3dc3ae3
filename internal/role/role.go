// Package role runs parts of this program as processes of their own, by
// re-executing the binary with the part's name in the environment.
package role

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/awp-edge/awp-edge/internal/printable"
)

const variable = "AWP_EDGE_ROLE"

// Command prepares a child that plays the named role.
func Command(name string, args ...string) *exec.Cmd {
	// This path names the running binary even after an upgrade has replaced its file.
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Args[0] = "awp-edge-" + name
	cmd.Env = append(os.Environ(), variable+"="+name)
	cmd.Stderr = os.Stderr
	return cmd
}

// Play runs main and exits if this process was started for the named role.
// Otherwise it returns at once. A program calls it before anything else.
func Play(name string, main func(args []string) error) {
	if os.Getenv(variable) != name {
		return
	}
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintf(printable.Writer(os.Stderr), "awp-edge %s: %v\n", name, err)
		os.Exit(1)
	}
	os.Exit(0)
}
