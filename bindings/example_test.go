package bindings_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/ws"
	"github.com/awp-edge/awp-edge/wire"
)

var greetings = bindings.Channel{ID: 1, Name: "greetings", Class: wire.Reliable, MaxPayloadBytes: 64}

// host is the smallest world: one session, with one channel of one frame.
type host struct{}

func (host) Attach(_, sessionToken string) (bindings.Attachment, error) {
	if sessionToken != "secret" {
		return nil, bindings.ErrUnauthorized
	}
	a := &attachment{}
	a.live, a.end = context.WithCancel(context.Background())
	return a, nil
}

type attachment struct {
	live context.Context
	end  context.CancelFunc
	fed  bool
}

func (a *attachment) ClockOriginNS() int64   { return 0 }
func (a *attachment) Sinks() []bindings.Sink { return nil }
func (a *attachment) Done() <-chan struct{}  { return a.live.Done() }
func (a *attachment) Close(error)            { a.end() }

func (a *attachment) NextFeed(ctx context.Context) (bindings.Feed, error) {
	if a.fed {
		return nil, a.await(ctx)
	}
	a.fed = true
	return &feed{of: a}, nil
}

func (a *attachment) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-a.Done():
		return bindings.ErrClosed
	}
}

type feed struct {
	of   *attachment
	sent bool
}

func (f *feed) Channel() bindings.Channel { return greetings }
func (f *feed) Close()                    {}

func (f *feed) Next(ctx context.Context, frame *wire.Frame) error {
	if f.sent {
		return f.of.await(ctx)
	}
	f.sent = true
	*frame = wire.Frame{ChannelID: greetings.ID, Seq: 1, Flags: wire.Keyframe, Payload: []byte("hello")}
	return nil
}

// A binding's world end serves a Host, and its Dial gives the agent a Conn. Here the binding is ws.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	server := httptest.NewServer(ws.Handler(host{}, 0))
	defer server.Close()

	endpoint := wire.StreamEndpoint{Binding: ws.Name, URL: strings.Replace(server.URL, "http", "ws", 1)}
	conn, err := ws.Dial(ctx, endpoint, bindings.DialOptions{SessionToken: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	receiver, err := conn.Receiver(ctx, greetings)
	if err != nil {
		log.Fatal(err)
	}
	var frame bindings.Received
	defer frame.Release()
	if err := receiver.Receive(ctx, 0, &frame); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("frame %d: %s\n", frame.Seq, frame.Payload)
	// Output: frame 1: hello
}
