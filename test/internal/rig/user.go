package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

const nobody = 65534

// User is an ordinary user with an empty home: nobody if the test runs as root, and otherwise its own.
type User struct {
	Home       string
	credential *syscall.Credential
}

// NewUser makes the home.
func NewUser(t testing.TB) *User {
	user := &User{Home: testenv.StateDir(t)}
	if os.Geteuid() == 0 {
		user.credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		Check(t, os.Chown(user.Home, nobody, nobody))
	}
	return user
}

// Copy puts a program in the user's home, and returns its path there.
func (u *User) Copy(t testing.TB, program string) string {
	Check(t, Spawn(t, exec.Command("install", "-m", "755", program, u.Home)).Wait())
	return filepath.Join(u.Home, filepath.Base(program))
}

// Command prepares a program to run in the user's home, with no tool on its PATH.
func (u *User) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.Home, []string{"HOME=" + u.Home, "PATH="}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.credential}
	return cmd
}
