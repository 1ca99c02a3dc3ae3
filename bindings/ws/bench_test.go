package ws_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

// BenchmarkObservation times a frame from the world's hands to the agent's, in turn with
// the same bytes on the bare library.
func BenchmarkObservation(b *testing.B) {
	for _, size := range []int{64, 100_000, 6_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			payload := make([]byte, size)
			ways := []func(){throughBinding(b, payload), throughLibrary(b, payload)}
			var samples [2][]time.Duration
			for b.Loop() {
				for i, deliver := range ways {
					time.Sleep(200 * time.Microsecond)
					start := time.Now()
					deliver()
					samples[i] = append(samples[i], time.Since(start))
				}
			}
			b.ReportMetric(0, "ns/op")
			for i, unit := range []string{"ws-p50-µs", "bare-p50-µs"} {
				slices.Sort(samples[i])
				b.ReportMetric(float64(samples[i][len(samples[i])/2])/1e3, unit)
			}
		})
	}
}

// lendingFeed hands out one payload uncopied, as a camera's pool does.
type lendingFeed struct {
	bindings.Attachment
	frames chan wire.Frame
	taken  bool
}

func (f *lendingFeed) Attach(binding, token string) (_ bindings.Attachment, err error) {
	f.Attachment, err = bindingtest.NewHost().Attach(binding, token)
	return f, err
}

func (f *lendingFeed) NextFeed(ctx context.Context) (bindings.Feed, error) {
	if f.taken {
		return f.Attachment.NextFeed(ctx)
	}
	f.taken = true
	return feedOf(f.frames), nil
}

type feedOf chan wire.Frame

func (feedOf) Channel() bindings.Channel { return bindings.Channel{Class: wire.LatestWins} }
func (feedOf) Close()                    {}
func (f feedOf) Next(ctx context.Context, frame *wire.Frame) error {
	select {
	case *frame = <-f:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func throughBinding(b *testing.B, payload []byte) func() {
	host := &lendingFeed{frames: make(chan wire.Frame, 1)}
	conn, err := ws.Dial(b.Context(), serve(b, ws.Handler(host, 0), nil), bindings.DialOptions{SessionToken: bindingtest.Token})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = conn.Close() })
	receiver, _ := conn.Receiver(b.Context(), feedOf(nil).Channel())
	var received bindings.Received
	return func() {
		host.frames <- wire.Frame{Payload: payload}
		if err := receiver.Receive(b.Context(), 0, &received); err != nil {
			b.Fatal(err)
		}
	}
}

func throughLibrary(b *testing.B, payload []byte) func() {
	due, ctx := make(chan struct{}, 1), context.Background()
	endpoint := serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := websocket.Accept(w, r, nil)
		for range due {
			_ = conn.Write(ctx, websocket.MessageBinary, payload)
		}
		_ = conn.CloseNow()
	}), nil)
	conn, _, err := websocket.Dial(ctx, endpoint.URL, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { close(due); _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	var buffer []byte
	return func() {
		due <- struct{}{}
		_, message, err := conn.Reader(ctx)
		if err == nil {
			buffer, err = relay.ReadAll(message, buffer)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
