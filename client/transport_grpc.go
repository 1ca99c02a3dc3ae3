package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/grpc"
)

type grpcTransport struct{ conn *grpc.ControlConn }

func dialGRPC(ctx context.Context, url, token string, config *tls.Config) (transport, error) {
	conn, err := grpc.DialControl(ctx, url, token, config)
	if errors.Is(err, bindings.ErrUnauthorized) {
		return nil, errWrongToken
	} else if err != nil {
		return nil, err
	}
	return grpcTransport{conn}, nil
}

func (t grpcTransport) read() ([]byte, error) {
	message, err := t.conn.Receive()
	return bytes.Clone(message), err
}

func (t grpcTransport) write(message []byte) error { return t.conn.Send(message) }

func (t grpcTransport) close(error) { _ = t.conn.Close() }
