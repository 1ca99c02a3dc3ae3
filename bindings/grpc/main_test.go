package grpc_test

import (
	"os"
	"testing"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

// A servo is this program executed again, so edge.Init comes first, as it does in main.
func TestMain(m *testing.M) {
	edge.Init(edge.Drivers())
	os.Exit(m.Run())
}
