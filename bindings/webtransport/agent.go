package webtransport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/quic-go/quic-go"
	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	maxWorldStreams = 256
	streamWindow    = 2 << 20
)

type agent struct {
	*relay.Agent
	conn    *quic.Conn
	session *wt.Session
}

// Dial is the agent's end, a bindings.Dialer.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	a, maxFrameBytes := &agent{Agent: relay.NewAgent(options)}, cmp.Or(endpoint.MaxFrameBytes, wire.DefaultMaxFrameBytes)
	transport := wt.Transport{
		TLSClientConfig: pinned(options.TLS, endpoint.CertificateHashes),
		// The connection's window is open even when every stream is stalled.
		QUICConfig: quicConfig(maxWorldStreams, streamWindow, 4*maxWorldStreams*streamWindow),
		DialAddr: func(ctx context.Context, address string, settings *tls.Config, config *quic.Config) (_ *quic.Conn, err error) {
			a.conn, err = quic.DialAddr(ctx, address, settings, config)
			return a.conn, err
		},
	}
	var err error
	if _, a.session, err = transport.Dial(ctx, endpoint.URL, nil); err == nil {
		if err = a.greet(ctx, options.SessionToken); err != nil {
			drop(a.conn)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", endpoint.URL, err)
	}
	in := &inlet{session: a.session, maxBytes: maxFrameBytes, deliver: a.DeliverOwn, fail: func(cause error) {
		if closed, ok := errors.AsType[*wt.SessionError](cause); ok {
			cause = fmt.Errorf("the world hung up with code %d %w", closed.ErrorCode, cause)
		}
		a.End(fmt.Errorf("%w: %w", bindings.ErrClosed, cause))
	}}
	return a.Start(maxFrameBytes, outletsOf(a.session), in.run, a.leave), nil
}

func (a *agent) greet(ctx context.Context, token string) error {
	defer context.AfterFunc(ctx, func() { drop(a.conn) })()
	stream, err := a.session.OpenStreamSync(ctx)
	if err != nil {
		return err
	}
	_, err = io.WriteString(stream, token)
	if err = cmp.Or(err, stream.Close()); err != nil {
		return err
	}
	answer, err := io.ReadAll(io.LimitReader(stream, maxGreetingBytes))
	switch {
	case err != nil:
		return cmp.Or(ctx.Err(), err)
	case string(answer) == answerUnauthorized:
		return bindings.ErrUnauthorized
	case string(answer) != answerAccepted:
		return fmt.Errorf("the world refused: %q", answer)
	}
	return nil
}

func (a *agent) leave() {
	overdue := time.AfterFunc(closeTimeout, func() { drop(a.conn) })
	defer overdue.Stop()
	cause := a.Err()
	if cause == bindings.ErrClosed {
		cause = nil
	}
	hangUp(a.session, cause)
	drop(a.conn)
}
