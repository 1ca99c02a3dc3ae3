package control

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/rt"
)

func TestBadInputCostsOnlyItsConnection(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{MaxMessageBytes: 1000}).start(secure)
		bystander := f.dial()
		f.dialRaw(clientFrame(0x81, "half of this")[:10], false)
		for want, input := range map[websocket.StatusCode][]byte{
			1009: clientFrame(0x81, strings.Repeat("x", 1001))[:4], // the header is enough
			1007: clientFrame(0x81, "\xff"),
			1003: clientFrame(0x82, "{}"),
			1002: []byte("GET / HTTP/1.1\r\n"),
		} {
			if got := wsframe.ParseClose(f.dialRaw(input, false).next(t).Payload); got.Code != want || got.Reason == "" {
				t.Errorf("%q was answered with %v, want %d", input, got, want)
			}
			if cause := bindingtest.Await(t, "Closed", f.closed); websocket.CloseStatus(cause) != want {
				t.Errorf("the cause is %v", cause)
			}
			echo(t, bystander, "still here")
		}
	})
}

// flood writes until the connection ends.
func flood(peer *rawPeer, frame []byte) {
	for batch := slices.Repeat(frame, 100); ; {
		if _, err := peer.Write(batch); err != nil {
			return
		}
	}
}

func TestPeerThatNeverReadsIsDropped(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{}).start(secure)
		bystander := f.dial()
		flood(f.dialRaw(nil, false), clientFrame(0x81, strings.Repeat("x", 10_000)))
		if cause := bindingtest.Await(t, "Closed", f.closed); !errors.Is(cause, ErrNotReading) || f.Stats().Dropped != 1 {
			t.Errorf("closed with %v, %+v", cause, f.Stats())
		}
		echo(t, bystander, "still here")
	})
}

func TestFullSendBufferLosesNothing(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, secure bool) {
		f := newFixture(t, Options{MaxQueuedBytes: 64 << 20}).start(secure)
		conn, c := f.dial(), bindingtest.Await(t, "Connected", f.connected)
		message := func(i int) string { return strings.Repeat(string(rune('a'+i%26)), 50_000+i) }
		for i := range 400 {
			f.Post(func() { c.Send([]byte(message(i))) })
		}
		bindingtest.Eventually(t, "the socket to fill", func() bool { return !onThread(f, func() bool { return c.socket.writable }) })
		for i := range 400 {
			if got, err := read(t, conn); got != message(i) {
				t.Fatalf("message %d is %.10q, %v", i, got, err)
			}
		}
	})
}

func onThread[T any](f *fixture, ask func() T) T {
	answer := make(chan T, 1)
	f.Post(func() { answer <- ask() })
	return <-answer
}

func burn(ns int64) {
	for endNS := threadTimeNS() + ns; threadTimeNS() < endNS; {
	}
}

func TestQuietConnectionGoesAheadOfAFlood(t *testing.T) {
	f := newFixture(t, Options{})
	var victim *rawPeer
	handled, sentAt, overtakenBy := 0, 0, make(chan int, 1)
	f.onMessage = func(_ *Conn, message []byte) {
		if handled++; string(message) == "stop" {
			overtakenBy <- handled - sentAt - 1
			return
		}
		if burn(200_000); handled == 200 { // from here, so that it arrives at a known point of the flood
			_, _ = victim.Write(clientFrame(0x81, "stop"))
			sentAt = handled
		}
	}
	peer := f.start(false).dialRaw(nil, false)
	f.Post(func() { victim = peer })
	for range 4 {
		go flood(f.dialRaw(nil, false), clientFrame(0x81, "noise"))
	}
	// The kernel may deliver a little late, and each flooder has thousands of messages waiting.
	if got := bindingtest.Await(t, "the stop", overtakenBy); got > 50 {
		t.Errorf("%d messages of the flood went first", got)
	}
}

func TestFloodLeavesPartOfTheCore(t *testing.T) {
	f := newFixture(t, Options{})
	f.onMessage = func(*Conn, []byte) { burn(100_000) }
	f.start(false)
	startNS, usedBeforeNS := rt.Now(), onThread(f, threadTimeNS)
	for range 4 {
		go flood(f.dialRaw(nil, false), clientFrame(0x81, "noise"))
	}
	peer := f.dialRaw(nil, false)
	go func() { // a packet for each message, each of which could wake the thread
		for err := error(nil); err == nil; {
			_, err = peer.Write(clientFrame(0x81, ""))
		}
	}()
	var usedNS int64
	for usedNS < 30*periodNS {
		time.Sleep(time.Duration(5 * periodNS))
		usedNS = onThread(f, threadTimeNS) - usedBeforeNS
	}
	if share := float64(usedNS) / float64(rt.Now()-startNS); share > 0.8 {
		t.Errorf("the thread took %.0f %% of a core", 100*share)
	}
}

func TestConnectionLimitKeepsPlacesForHigherRoles(t *testing.T) {
	f := newFixture(t, Options{MaxConnections: 16}).start(false)
	for _, test := range []struct {
		token  string
		places int
	}{{"observer", 14}, {bindingtest.Token, 1}, {"operator", 1}} {
		for range test.places {
			_, _, err := f.tryDial(test.token)
			must(t, err)
		}
		if _, response, _ := f.tryDial(test.token); response == nil || response.StatusCode != http.StatusServiceUnavailable {
			t.Fatalf("one %s too many got %+v", test.token, response)
		}
	}
}

func TestStormLeavesNothingBehind(t *testing.T) {
	f := newFixture(t, Options{}).start(false)
	bystander := f.dial()
	echo(t, bystander, "before")
	noneLeft := bindingtest.CheckLeaks(t)
	var storm sync.WaitGroup
	for range 8 {
		storm.Go(func() {
			for range 50 {
				if conn, _, err := f.tryDial("observer"); err == nil {
					_ = conn.CloseNow()
				}
			}
		})
	}
	echo(t, bystander, "during")
	storm.Wait()
	bindingtest.Eventually(t, "one Closed for each Connected", func() bool { return f.Stats().Connections == 1 && len(f.closed) == len(f.connected)-1 })
	noneLeft()
}
