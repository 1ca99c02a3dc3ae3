package control

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

func TestEcho(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{}).start(secure)
		conn := f.dial()
		for _, size := range []int{0, 125, 126, 16 << 10, 65535, 65536, DefaultMaxMessageBytes} {
			echo(t, conn, strings.Repeat("x", size))
		}
		must(t, conn.Close(websocket.StatusNormalClosure, ""))
		must(t, bindingtest.Await(t, "Closed", f.closed))
	})
}

func TestOnlyAuthenticatedPeersReachTheThread(t *testing.T) {
	f := newFixture(t, Options{}).start(false)
	if _, response, _ := f.tryDial("wrong"); response == nil || response.StatusCode != http.StatusUnauthorized || f.lastID.Load() != 0 {
		t.Fatalf("a wrong token got %+v", response)
	}
	for token, role := range map[string]auth.Role{"observer": auth.Observer, bindingtest.Token: auth.Agent, "operator": auth.Operator} {
		conn, _, err := f.tryDial(token)
		must(t, err)
		if c := bindingtest.Await(t, "Connected", f.connected); c.Role != role || !c.Local || c.Host != f.address || conn.Subprotocol() != "awp" {
			t.Errorf("%s became %+v with subprotocol %q", token, c.Peer, conn.Subprotocol())
		}
	}
}

func TestSplitAndEarlyBytes(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		stream := slices.Concat(clientFrame(0x81, "first"), clientFrame(0x01, "sec"), clientFrame(0x89, "ping"), clientFrame(0x80, "ond"))
		peer := newFixture(t, Options{}).start(secure).dialRaw(stream[:14], true)
		for piece := range slices.Chunk(stream[14:], 3) {
			_, err := peer.Write(piece)
			must(t, err)
		}
		for _, want := range []string{"first", "ping", "second"} {
			if got := peer.next(t); string(got.Payload) != want {
				t.Fatalf("got %q, want %q", got.Payload, want)
			}
		}
	})
}

func TestMessagesBeforeAHangUpAreDelivered(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{})
		var count atomic.Int64
		f.onMessage = func(*Conn, []byte) { count.Add(1) }
		peer := f.start(secure).dialRaw(nil, false)
		_, err := peer.Write(slices.Repeat(clientFrame(0x81, "stop"), 5000))
		must(t, errors.Join(err, peer.Close()))
		if cause := bindingtest.Await(t, "Closed", f.closed); cause != errHungUp || count.Load() != 5000 {
			t.Errorf("%d messages, then %v", count.Load(), cause)
		}
	})
}

func TestCloseFollowsQueuedMessages(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{})
		f.onMessage = func(c *Conn, message []byte) {
			c.Send(message)
			c.Close(1002, "AWP_INTEGER_RANGE")
			c.Send([]byte("too late"))
		}
		peer := f.start(secure).dialRaw(nil, false)
		_, err := peer.Write(slices.Repeat(clientFrame(0x81, "last"), 5000)) // unread input must not reset the connection
		must(t, err)
		if got := peer.next(t); string(got.Payload) != "last" {
			t.Fatalf("got %q", got.Payload)
		}
		if got := peer.next(t); got.Opcode != wsframe.Close || wsframe.ParseClose(got.Payload) != (websocket.CloseError{Code: 1002, Reason: "AWP_INTEGER_RANGE"}) {
			t.Fatalf("got %q", got.Payload)
		}
		bindingtest.Eventually(t, "the socket to close though the peer keeps it", func() bool { return f.Stats().Connections == 0 })
		if len(f.closed) != 1 {
			t.Errorf("Closed came %d times", len(f.closed))
		}
	})
}

func TestTimer(t *testing.T) {
	f := newFixture(t, Options{})
	deadlineNS, fired := int64(0), make(chan struct{}, 1)
	var setIn time.Duration
	f.onTimer = func(nowNS int64) int64 {
		if setIn != 0 {
			deadlineNS, setIn = nowNS+int64(setIn), 0
		} else if deadlineNS != 0 && nowNS >= deadlineNS {
			deadlineNS = 0
			fired <- struct{}{}
		}
		return deadlineNS
	}
	f.start(false)
	for _, waits := range [][]time.Duration{{time.Millisecond}, {time.Hour, time.Millisecond}, {-time.Millisecond}, {time.Millisecond}} {
		for _, wait := range waits {
			ran := make(chan struct{})
			f.Post(func() { setIn = wait; close(ran) })
			<-ran
		}
		bindingtest.Await(t, fmt.Sprint("the last deadline of ", waits), fired)
	}
}

func TestWatch(t *testing.T) {
	f := newFixture(t, Options{})
	fd, err := unix.Eventfd(3, unix.EFD_SEMAPHORE|unix.EFD_CLOEXEC)
	must(t, err)
	calls := make(chan struct{}, 3)
	must(t, f.Watch(fd, func(int64) {
		_, _ = unix.Read(fd, make([]byte, 8))
		if calls <- struct{}{}; len(calls) == 2 {
			f.poller.remove(fd)
		}
	}))
	defer unix.Close(fd)
	f.start(false)
	bindingtest.Eventually(t, "two calls", func() bool { return len(calls) >= 2 })
	if echo(t, f.dial(), "later"); len(calls) != 2 {
		t.Error("called after its removal")
	}
}

func TestEveryAcceptedPostRuns(t *testing.T) {
	f := newFixture(t, Options{})
	var accepted, ran atomic.Int64
	for f.TryPost(func() { ran.Add(1) }) {
		accepted.Add(1)
	}
	conn := f.start(false).dial()
	var posters sync.WaitGroup
	for range 4 {
		posters.Go(func() {
			for f.Post(func() { ran.Add(1) }) {
				accepted.Add(1)
			}
		})
	}
	echo(t, conn, "amid posts")
	go f.Stop()
	if _, err := read(t, conn); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the peer saw %v", err)
	}
	f.Stop()
	if posters.Wait(); ran.Load() != accepted.Load() {
		t.Errorf("%d of %d posts ran", ran.Load(), accepted.Load())
	}
}

func TestMessagesDoNotAllocate(t *testing.T) {
	peer := newFixture(t, Options{}).start(false).dialRaw(nil, false)
	frame := clientFrame(0x81, "ping")
	if n := testing.AllocsPerRun(200, func() { _, _ = peer.Write(frame); peer.next(t) }); n != 0 {
		t.Errorf("%v allocations for each round trip", n)
	}
}
