package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// probePatience ends a run whose world has stopped answering.
const probePatience = 30 * time.Second

// blockingLink is a control connection that waits in the kernel. Go's network poller would
// pass each answer through a thread of ordinary priority, and that wait is not the world's.
type blockingLink struct {
	conn   *websocket.Conn
	lastID int
	text   [64 << 10]byte
	// sentNS and heardNS are when the last request left and its answer came.
	sentNS, heardNS int64
}

// blockingSocket reads and writes a descriptor that the poller does not know.
type blockingSocket struct {
	net.Conn // closed, and kept for its addresses
	file     *os.File
}

func (s blockingSocket) Read(p []byte) (int, error)  { return s.file.Read(p) }
func (s blockingSocket) Write(p []byte) (int, error) { return s.file.Write(p) }
func (s blockingSocket) Close() error                { return s.file.Close() }

func dialBlocking(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	polled, err := conn.(*net.TCPConn).File()
	if err != nil {
		return nil, err
	}
	defer polled.Close()
	fd, err := unix.FcntlInt(polled.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetNonblock(fd, false), unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, new(unix.NsecToTimeval(int64(probePatience)))))
	return blockingSocket{conn, os.NewFile(uintptr(fd), "control")}, err
}

func dialLink(ctx context.Context, url, token string) (*blockingLink, error) {
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{
		Subprotocols: []string{"awp"}, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dialBlocking}},
	})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	return &blockingLink{conn: conn}, nil
}

// call skips all that comes before the answer.
func (l *blockingLink) call(method string, params, result any) error {
	if err := l.send(method, params); err != nil {
		return err
	}
	for {
		message, err := l.receive()
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case message.Method != "" || string(message.ID) != strconv.Itoa(l.lastID):
		case message.Error != nil:
			return fmt.Errorf("%s: %w", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

func (l *blockingLink) send(method string, params any) error {
	l.lastID++
	request, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": l.lastID, "method": method, "params": params})
	if err != nil {
		return err
	}
	l.sentNS = rt.Now()
	return l.conn.Write(context.Background(), websocket.MessageText, request)
}

// receive gives an inline picture as an empty message.
func (l *blockingLink) receive() (message wire.Message, err error) {
	_, reader, err := l.conn.Reader(context.Background())
	if err != nil {
		return message, err
	}
	n, err := io.ReadFull(reader, l.text[:])
	if l.heardNS = rt.Now(); errors.Is(err, io.ErrUnexpectedEOF) {
		return message, json.Unmarshal(bytes.Clone(l.text[:n]), &message)
	}
	for err == nil {
		_, err = reader.Read(l.text[:])
	}
	if err == io.EOF {
		err = nil
	}
	return message, err
}
