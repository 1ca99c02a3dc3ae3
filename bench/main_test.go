package bench

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	Play()
	os.Exit(m.Run())
}
