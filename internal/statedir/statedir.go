// Package statedir names the files through which local programs find an instance.
package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Dir is an instance's state directory.
type Dir string

// Resolve returns the directory named by a flag, by $AWP_EDGE_STATE_DIR or by XDG, in that order.
func Resolve(flag string) (Dir, error) {
	path := flag
	if path == "" {
		path = os.Getenv("AWP_EDGE_STATE_DIR")
	}
	if path == "" {
		base := os.Getenv("XDG_STATE_HOME")
		if base == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("no state directory: %w; pass --state-dir", err)
			}
			base = filepath.Join(home, ".local", "state")
		}
		path = filepath.Join(base, "awp-edge")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

func (d Dir) join(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Agent holds all that a policy needs, and nothing that grants more.
func (d Dir) Agent() string { return d.join("agent") }

// Operator is open to the runtime's user alone.
func (d Dir) Operator() string { return d.join("operator") }

// Audit holds the logs.
func (d Dir) Audit() string { return d.join("audit") }

// AgentToken is the file with the agents' bearer token.
func (d Dir) AgentToken() string { return d.join("agent", "token") }

// ObserverToken is the file with the token that only reads.
func (d Dir) ObserverToken() string { return d.join("operator", "observer-token") }

// OperatorToken is the file with the token that approves actions and releases the e-stop.
func (d Dir) OperatorToken() string { return d.join("operator", "token") }

// FrameSocket is the shm binding's socket.
func (d Dir) FrameSocket() string { return d.join("agent", "shm.sock") }

// AgentSocket serves the control channel and the reports to local programs, without TLS.
func (d Dir) AgentSocket() string { return d.join("agent", "api.sock") }

// OperatorSocket serves the operator's HTTP routes to local commands.
func (d Dir) OperatorSocket() string { return d.join("operator", "api.sock") }

// EStopSocket is the datagram socket of the servo with this index. Any datagram engages the e-stop.
func (d Dir) EStopSocket(arm int) string { return d.join("agent", fmt.Sprintf("estop-%d.sock", arm)) }

// InstanceFile holds the running Instance.
func (d Dir) InstanceFile() string { return d.join("agent", "instance.json") }

// Instance describes a running gateway to local clients.
type Instance struct {
	URL  string `json:"url"` // of the control channel
	PID  int    `json:"pid"`
	Arms int    `json:"arms"`
}

// ConsoleURL is the link to the console of the instance with this control URL. The token
// is in the fragment, which a browser sends to no server.
func ConsoleURL(controlURL, token string) string {
	return "http" + strings.TrimPrefix(controlURL, "ws") + "/#token=" + url.QueryEscape(token)
}

// ReadInstance describes the gateway that last started here.
func (d Dir) ReadInstance() (Instance, error) {
	var instance Instance
	data, err := os.ReadFile(d.InstanceFile())
	if err == nil {
		err = json.Unmarshal(data, &instance)
	}
	return instance, d.explain(err)
}

// ReadToken reads one of the token files.
func (d Dir) ReadToken(file string) (string, error) {
	data, err := os.ReadFile(file)
	return strings.TrimSpace(string(data)), d.explain(err)
}

func (d Dir) explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("no instance is running in %s: start one with `awp-edge run`, or set AWP_EDGE_STATE_DIR (%w)", d, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the instance in %s belongs to another user: a policy needs network.agent_group set to one of its groups (%w)", d, err)
	}
	return err
}
