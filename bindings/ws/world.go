package ws

import (
	"cmp"
	"net"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/bindings/internal/wslink"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/wire"
)

// Handler is the world's end. A maxFrameBytes of zero is the protocol's default. It checks the
// session token, and leaves the Host and Origin headers to the server that it is mounted in.
func Handler(host bindings.Host, maxFrameBytes int) http.Handler {
	maxFrameBytes = cmp.Or(maxFrameBytes, wire.DefaultMaxFrameBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &sharedWriter{}
		conn, attachment := wslink.Accept(w, r, host, Name,
			func(pong []byte) { out.window.Return(wsframe.ParseMark(pong)) },
			func(socket net.Conn, _ []byte) net.Conn { out.Conn = socket; return out })
		if conn != nil {
			serve(conn, out, attachment, maxFrameBytes)
		}
	})
}

func serve(conn *websocket.Conn, out *sharedWriter, attachment bindings.Attachment, maxFrameBytes int) {
	var workers sync.WaitGroup
	defer workers.Wait()
	refusal := make(chan error, 1)
	workers.Go(func() { relay.PumpFeeds(attachment, maxFrameBytes, out.open) })
	workers.Go(func() {
		cause := readCommands(conn, relay.SinksOf(attachment), maxFrameBytes)
		refusal <- cause
		attachment.Close(cause)
	})
	<-attachment.Done()
	var cause error
	select {
	case cause = <-refusal:
	default:
	}
	wslink.HangUp(conn, out.Conn, cause)
}

func readCommands(conn *websocket.Conn, sinks relay.Sinks, maxFrameBytes int) (err error) {
	conn.SetReadLimit(int64(sinks.ReadLimit(maxFrameBytes)))
	var message []byte
	var frame wire.Frame
	for err == nil {
		if message, err = readMessage(conn, message); err == nil {
			err = sinks.Deliver(message, &frame)
		}
	}
	if wslink.Orderly(err) {
		return nil
	}
	return err
}
