// Package csession holds a C policy's session, in a child of that policy. The policy carries its frames itself, over shm.
//
// The other end is client/c/awp_call.c. A call is one message on a SOCK_SEQPACKET socket: its name, with a stream socket
// of its own. So any thread or signal handler can call without a lock. On that socket come the arguments, and then go
// back an outcome byte and the results, or the reason. Each is a text that ends in a zero byte.
//
// Policies link the library statically, so a released call keeps its name and meaning.
package csession

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/shm"
)

// The values of awp_outcome.
const (
	done byte = iota
	timedOut
	stopped
	failed
)

var (
	errTimedOut = errors.New("the action still runs")
	errStopped  = errors.New("stopped by the policy")
)

// request is one call. Its era is the one in which it was made.
type request struct {
	args  []string
	files []*os.File
	era   *era
}

var calls = map[string]struct {
	args  int
	serve func(*holder, request) ([]string, error)
}{
	"connect":   {4, (*holder).connect},
	"subscribe": {1, (*holder).subscribe},
	"arm":       {1, (*holder).arm},
	"submit":    {6, (*holder).submit},
	"stream":    {6, (*holder).stream},
	"wait":      {2, (*holder).wait},
	"cancel":    {1, (*holder).cancel},
	"stop":      {0, (*holder).stop},
	"estop":     {0, (*holder).eStop},
}

// era is the time between two stops. A stop ends whatever was asked for before it, however far that has got.
type era struct {
	ctx        context.Context
	end        context.CancelFunc
	submitting sync.RWMutex // held for reading by each submission
}

type holder struct {
	ctx    context.Context // ends with the policy
	hangUp context.CancelFunc
	parent int

	// The library makes no other call until connect has set these.
	session atomic.Pointer[client.Session]
	page    atomic.Pointer[page]

	channels sync.Map // name to *client.Channel
	actions  actionTable
}

// Serve answers the calls on a socket until the policy hangs up or dies. It returns with the robot at rest and released.
func Serve(ctx context.Context, socket *os.File) error {
	conn, err := shm.FileConn(socket)
	if err != nil {
		return fmt.Errorf("only the C library starts this command: %w", err)
	}
	h := &holder{parent: os.Getppid()}
	h.ctx, h.hangUp = context.WithCancel(ctx)
	defer h.hangUp()
	context.AfterFunc(h.ctx, func() { _ = conn.Close() })
	for current, name := h.newEra(), make([]byte, 64); ; {
		n, files, err := shm.Receive(conn, name, 2)
		if err != nil || len(files) == 0 {
			break
		}
		r := request{files: files, era: current}
		if string(name[:n]) == "stop" {
			current.end()
			current = h.newEra()
		}
		go h.answer(string(name[:n]), r)
	}
	h.hangUp()
	if session := h.session.Load(); session != nil {
		return session.Close()
	}
	return nil
}

func (h *holder) newEra() *era {
	e := new(era)
	e.ctx, e.end = context.WithCancel(h.ctx)
	return e
}

func (h *holder) answer(name string, r request) {
	for _, file := range r.files {
		defer file.Close()
	}
	results, err := h.serve(name, r)
	outcome := done
	if err != nil {
		outcome, results = failed, []string{err.Error()}
	}
	if errors.Is(err, errTimedOut) {
		outcome = timedOut
	} else if errors.Is(err, errStopped) {
		outcome = stopped
	}
	_, _ = r.files[0].Write(append([]byte{outcome}, strings.Join(append(results, ""), "\x00")...)) // the caller may be dead
}

func (h *holder) serve(name string, r request) ([]string, error) {
	text, err := io.ReadAll(r.files[0])
	if err != nil {
		return nil, err
	}
	r.args = strings.Split(string(text), "\x00")
	call, known := calls[name]
	if !known || len(r.args) != call.args+1 {
		return nil, fmt.Errorf("this awp-edge does not know the library's call %q; install the same version of both", name)
	}
	return call.serve(h, r)
}
