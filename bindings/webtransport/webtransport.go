// Package webtransport is AWP's webtransport stream binding. Small latest-wins frames
// travel as datagrams and the rest on a stream per channel, so no channel holds up another.
package webtransport

import (
	"errors"
	"time"

	"github.com/quic-go/quic-go"
	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
)

// Name is the binding's name in stream_endpoints.
const Name = "webtransport"

const (
	path = "/stream"

	// The world's answers to a token.
	answerAccepted     = "ok"
	answerUnauthorized = "unauthorized"
	// maxGreetingBytes bounds the token and the answer.
	maxGreetingBytes = 1024

	// closeTimeout is how long a peer has to hear why the session ends.
	closeTimeout = time.Second
)

// Session error codes, numbered like WebSocket's.
const (
	codeNormal    = 0
	codeMalformed = 1002
	codeRefused   = 1008
	codeTooLarge  = 1009
)

// quicConfig fixes the windows, since a stalled stream fills its share of the connection's.
func quicConfig(maxStreams int64, streamWindow, connectionWindow uint64) *quic.Config {
	return &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true,
		MaxIdleTimeout: 10 * time.Second, KeepAlivePeriod: 2 * time.Second,
		MaxIncomingStreams: maxStreams, MaxIncomingUniStreams: maxStreams,
		InitialStreamReceiveWindow: streamWindow, MaxStreamReceiveWindow: streamWindow,
		InitialConnectionReceiveWindow: connectionWindow, MaxConnectionReceiveWindow: connectionWindow,
	}
}

// hangUp ends the session and says why.
func hangUp(session *wt.Session, cause error) {
	code, reason := wt.SessionErrorCode(codeNormal), relay.ProtocolError(cause)
	switch {
	case reason != "":
		code = codeMalformed
	case errors.Is(cause, bindings.ErrFrameTooLarge):
		code = codeTooLarge
	case cause != nil:
		code, reason = codeRefused, cause.Error()
	}
	_ = session.CloseWithError(code, reason)
}
