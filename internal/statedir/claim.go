package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Claim is a gateway's exclusive hold on a directory. The kernel drops it when the process ends.
type Claim struct {
	Dir
	// Lock leads to the locked file. Once it does not, another gateway can claim the directory.
	Lock  Entry
	lock  *os.File
	group int // that may enter Agent, or -1
}

// Claim makes the directory, and takes it for this process. If agentGroup, a name or
// a number, is not empty, that group's users may enter Agent and nothing else.
func (d Dir) Claim(agentGroup string) (*Claim, error) {
	group, err := groupID(agentGroup)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.Operator(), 0o700); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	lock, err := os.OpenFile(d.join("operator", "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	claim := &Claim{Dir: d, lock: lock, group: group}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another instance is running in %s: stop it, or give this one its own --state-dir and --listen", d)
	}
	if err == nil {
		claim.Lock, err = Note(lock.Name())
	}
	if err == nil {
		claim.forgetInstance()
		err = claim.setAccess()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return claim, nil
}

// forgetInstance removes what says where an instance listened and how many arms it had.
func (c *Claim) forgetInstance() {
	_ = os.Remove(c.OperatorSocket())
	_ = os.Remove(c.AgentSocket())
	_ = os.Remove(c.InstanceFile())
	entries, _ := os.ReadDir(c.Agent())
	for _, entry := range entries {
		if left, _ := filepath.Match("estop-*.sock", entry.Name()); left {
			_ = os.Remove(filepath.Join(c.Agent(), entry.Name()))
		}
	}
}

func groupID(name string) (int, error) {
	if name == "" {
		return -1, nil
	}
	if id, err := strconv.Atoi(name); err == nil {
		return id, nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, fmt.Errorf("network.agent_group: %w", err)
	}
	return strconv.Atoi(group.Gid)
}

// setAccess keeps Agent's inode, which a container may have mounted before a restart.
func (c *Claim) setAccess() error {
	if err := os.Mkdir(c.Agent(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("state directory: %w", err)
	}
	if err := os.Chmod(c.Operator(), 0o700); err != nil {
		return err
	}
	if c.group < 0 {
		return os.Chmod(c.Agent(), 0o700)
	}
	if err := os.Chown(c.Agent(), -1, c.group); err != nil {
		return fmt.Errorf("network.agent_group: the runtime's user must be in that group: %w", err)
	}
	top, err := os.Stat(string(c.Dir))
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(c.Agent(), 0o750), os.Chmod(string(c.Dir), top.Mode()|0o011))
}

// Write replaces a file at one stroke. The agents' group may read those in Agent.
func (c *Claim) Write(file string, data []byte) error {
	mode := fs.FileMode(0o600)
	draft := file + ".new"
	err := os.WriteFile(draft, data, mode)
	if err == nil && c.group >= 0 && filepath.Dir(file) == c.Agent() {
		err = errors.Join(os.Chown(draft, -1, c.group), os.Chmod(draft, mode|0o040))
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, file)
}

// Release says that no instance runs here, unless the place may be another's by now. Tokens and logs stay.
func (c *Claim) Release() {
	if c.Lock.Check() == nil {
		c.forgetInstance()
	}
	_ = c.lock.Close()
}
