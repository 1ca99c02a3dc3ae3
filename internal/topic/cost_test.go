package topic

import (
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// BenchmarkFrame is the work of both ends on one core: what a frame costs beyond moving its cache lines.
func BenchmarkFrame(b *testing.B) {
	for name, kind := range map[string]Kind{"slot": Slot, "pool": Pool} {
		b.Run(name, func(b *testing.B) {
			w := must(New("bench", Geometry{Kind: kind, MaxPayloadBytes: 64}))
			defer w.Close()
			r, ctx := must(Subscribe(w, "bench")), b.Context()
			defer r.Close()
			frame := wire.Frame{Payload: make([]byte, 64)}
			var got bindings.Received
			defer got.Release()
			for b.Loop() {
				_, _ = w.Publish(&frame), r.Receive(ctx, time.Second, &got)
			}
		})
	}
}
