// Package test holds the end-to-end tests, which run the real binary.
package test

import (
	"os"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestMain(m *testing.M) {
	rig.Play()
	os.Exit(m.Run())
}
