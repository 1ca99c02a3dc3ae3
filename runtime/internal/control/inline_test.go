package control

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/inbox"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/wire"
)

func decodeNotification(message []byte, frame *wire.Frame) error {
	_, params, _ := bytes.Cut(message, []byte(`"params":`))
	return wire.DecodeInlineFrame(bytes.TrimSuffix(params, []byte("}")), frame)
}

// serveInline stands in for the gateway: each control connection is an attachment.
func serveInline(t *testing.T, host bindings.Host) *fixture {
	f, attachments := newFixture(t, Options{}), map[*Conn]bindings.Attachment{}
	f.onConnected = func(c *Conn) {
		attachment, _ := host.Attach("inline", bindingtest.Token)
		attachments[c] = attachment
		go func() {
			for {
				feed, err := attachment.NextFeed(c.ended)
				if err != nil {
					attachment.Close(nil)
					f.Post(func() { c.Close(1000, "") })
					return
				}
				go c.SendFeed(context.Background(), feed, nil) //nolint:errcheck // the suite sees missing frames
			}
		}()
	}
	f.onMessage = func(c *Conn, message []byte) {
		var frame wire.Frame
		err := decodeNotification(message, &frame)
		for _, sink := range attachments[c].Sinks() {
			if err == nil && sink.Channel().ID == frame.ChannelID {
				err = sink.Put(&frame)
			}
		}
		if err != nil {
			attachments[c].Close(err)
		}
	}
	return f.start(false)
}

// inlineAgent stands in for the client.
type inlineAgent struct {
	conn  *websocket.Conn
	inbox *inbox.Inbox
	context.Context
}

func (a inlineAgent) Receiver(_ context.Context, channel bindings.Channel) (bindings.Receiver, error) {
	return a.inbox.Receiver(channel), nil
}
func (a inlineAgent) Sender(context.Context, bindings.Channel) (bindings.Sender, error) {
	return a, nil
}
func (a inlineAgent) Close() error { return a.conn.CloseNow() }
func (a inlineAgent) Send(ctx context.Context, frame *wire.Frame) error {
	return a.conn.Write(ctx, websocket.MessageText, wire.AppendInlineFrame(nil, "cmd.frame", frame))
}

func dialInline(f *fixture, options bindings.DialOptions) (bindings.Conn, error) {
	conn, response, err := f.tryDial(options.SessionToken)
	if response != nil && response.StatusCode == http.StatusUnauthorized {
		return nil, bindings.ErrUnauthorized
	} else if err != nil {
		return nil, err
	}
	ended, end := context.WithCancel(context.Background())
	agent := inlineAgent{conn, inbox.New(), ended}
	go func() {
		defer end()
		for {
			var frame wire.Frame
			_, message, err := conn.Read(ended)
			if err = errors.Join(err, decodeNotification(message, &frame)); err != nil {
				agent.inbox.Close(err)
				return
			}
			if options.OnArrival != nil {
				options.OnArrival(&frame)
			}
			agent.inbox.Put(&frame)
		}
	}()
	return agent, nil
}

func TestInlineSuite(t *testing.T) {
	var f *fixture
	bindingtest.Run(t, bindingtest.Binding{
		NoStrays: true,
		Serve: func(t *testing.T, host bindings.Host, _ int) wire.StreamEndpoint {
			f = serveInline(t, host)
			return wire.StreamEndpoint{Binding: "inline"}
		},
		Dial: func(_ context.Context, _ wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
			return dialInline(f, options)
		},
		SendMalformed: func(*testing.T, wire.StreamEndpoint) { f.dialRaw(clientFrame(0x81, `{"params":{"seq":1}}`), false) },
		NoFrameLimit:  true,
	})
}

// AWP-TRN-009.
func TestControlWaitsBehindOneFrame(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{}).start(secure)
		peer, c := f.dialRaw(nil, false), bindingtest.Await(t, "Connected", f.connected)
		var cameras sync.WaitGroup
		picture := make([]byte, 8<<20) // more than the kernel takes
		for range 3 {
			cameras.Go(func() {
				_ = c.NewFrameWriter(wire.LatestWins).Write(context.Background(), &wire.Frame{Payload: picture})
			})
		}
		bindingtest.Eventually(t, "a frame to stall", func() bool { return !onThread(f, func() bool { return c.socket.writable }) })
		onThread(f, func() bool { c.Send([]byte("urgent")); return true })
		var frame wire.Frame
		must(t, decodeNotification(peer.next(t).Payload, &frame))
		if mark, got := peer.next(t).Opcode, peer.next(t).Payload; mark != wsframe.Ping || string(got) != "urgent" || len(frame.Payload) != len(picture) {
			t.Errorf("after one frame came opcode %d and %.20q", mark, got)
		}
		must(t, peer.Close())
		cameras.Wait()
	})
}

func TestFramesAndMessagesKeepTheirPromisedOrder(t *testing.T) {
	f := newFixture(t, Options{}).start(false)
	conn, c := f.dial(), bindingtest.Await(t, "Connected", f.connected)
	writer := c.NewFrameWriter(wire.Reliable)
	must(t, writer.Write(t.Context(), &wire.Frame{Seq: 1}))

	// The second frame is handed over while the thread is busy, and is then cancelled on it.
	ctx, cancel := context.WithCancel(t.Context())
	busy := make(chan struct{})
	f.Post(func() {
		for close(busy); len(f.posted) == 0; {
			runtime.Gosched()
		}
		cancel()
		c.Send([]byte("unsubscribed"))
	})
	<-busy
	if err := writer.Write(ctx, &wire.Frame{Seq: 2}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled write gave %v", err)
	}
	f.Post(func() { c.Send([]byte("end")) })
	var got []string
	for range 3 {
		message, err := read(t, conn)
		must(t, err)
		got = append(got, message)
	}
	if want := []string{string(wire.AppendInlineFrame(nil, "obs.frame", &wire.Frame{Seq: 1})), "unsubscribed", "end"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
