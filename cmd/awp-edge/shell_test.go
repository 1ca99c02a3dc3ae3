package main

import (
	"os/exec"
	"testing"
)

func TestShellWordComesBackFromAShellUnchanged(t *testing.T) {
	for _, text := range []string{"/var/lib/awp-edge", "", "my robot's $HOME", `a\b"*`} {
		if output, err := exec.Command("sh", "-c", "printf '[%s]' "+shellWord(text)).Output(); err != nil || string(output) != "["+text+"]" {
			t.Errorf("%q came back as %s (%v)", text, output, err)
		}
	}
}
