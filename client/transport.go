package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/wire"
)

// maxMessageBytes leaves room for the largest frame in base64.
const maxMessageBytes = wire.DefaultMaxFrameBytes * 3 / 2

// ErrUnauthorized reports a bearer token that the world does not accept.
var ErrUnauthorized = errors.New("the world refused the token")

var errWrongToken = fmt.Errorf("%w: set AWP_TOKEN to the content of agent/token in its state directory", ErrUnauthorized)

// transport carries the control channel's messages, whole and in order.
// One goroutine reads; any may write or close.
type transport interface {
	read() ([]byte, error)
	write(message []byte) error
	// close ends the connection. It tells the world of errGoodbye and errIntegerRange if it can.
	close(cause error)
}

type controlDialer func(ctx context.Context, url, token string, config *tls.Config) (transport, error)

type webSocketTransport struct{ conn *websocket.Conn }

func dialWebSocket(ctx context.Context, url, token string, config *tls.Config) (transport, error) {
	return dialWebSocketOver(ctx, url, token, &http.Transport{TLSClientConfig: config, DisableKeepAlives: true})
}

func dialWebSocketOver(ctx context.Context, url, token string, over *http.Transport) (transport, error) {
	options := websocket.DialOptions{
		Subprotocols: []string{"awp"},
		HTTPHeader:   http.Header{},
		HTTPClient: &http.Client{
			Transport:     over,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+token)
	}
	conn, response, err := websocket.Dial(ctx, url, &options)
	switch {
	case response != nil && response.StatusCode == http.StatusUnauthorized:
		return nil, errWrongToken
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("nothing listens there; is `awp-edge run` running? (%w)", syscall.ECONNREFUSED)
	case err != nil:
		return nil, err
	}
	conn.SetReadLimit(maxMessageBytes)
	return webSocketTransport{conn}, nil
}

func (t webSocketTransport) read() ([]byte, error) {
	_, message, err := t.conn.Read(context.Background())
	return message, err
}

func (t webSocketTransport) write(message []byte) error {
	return t.conn.Write(context.Background(), websocket.MessageText, message)
}

func (t webSocketTransport) close(cause error) {
	switch {
	case errors.Is(cause, errIntegerRange):
		_ = t.conn.Close(websocket.StatusProtocolError, wire.CodeIntegerRange.String())
	case errors.Is(cause, errGoodbye):
		_ = t.conn.Close(websocket.StatusNormalClosure, "")
	}
	_ = t.conn.CloseNow()
}

// childTransport speaks to a child process, one message to a line.
type childTransport struct {
	child *exec.Cmd
	lines *bufio.Scanner

	writing sync.Mutex
	input   io.WriteCloser
}

// childGrace is how long a child may take to stop its robot and exit.
const childGrace = 10 * time.Second

func startChild(command []string) (transport, error) {
	child := exec.Command(command[0], command[1:]...)
	child.Stderr = os.Stderr
	input, err := child.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessageBytes)
	return &childTransport{child: child, lines: lines, input: input}, nil
}

func (t *childTransport) read() ([]byte, error) {
	if t.lines.Scan() {
		return []byte(t.lines.Text()), nil
	}
	if err := t.lines.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s closed its output", t.child.Args[0])
}

func (t *childTransport) write(message []byte) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	_, err := t.input.Write(append(message, '\n'))
	return err
}

func (t *childTransport) close(error) {
	_ = t.input.Close()
	_ = t.child.Process.Signal(syscall.SIGTERM)
	overdue := time.AfterFunc(childGrace, func() { _ = t.child.Process.Kill() })
	defer overdue.Stop()
	_ = t.child.Wait()
}
