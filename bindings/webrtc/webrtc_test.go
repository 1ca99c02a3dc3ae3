package webrtc

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	pion "github.com/pion/webrtc/v4"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/wslink"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

var (
	setpoints  = bindings.Channel{ID: 4, Name: "setpoints", Class: wire.LatestWins, MaxPayloadBytes: 1 << 10}
	withToken  = bindings.DialOptions{SessionToken: bindingtest.Token}
	onLoopback = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, host bindings.Host, maxFrameBytes int) wire.StreamEndpoint {
	server := must(Listen(onLoopback, host, maxFrameBytes))
	signaling := httptest.NewServer(server)
	t.Cleanup(func() { signaling.Close(); _ = server.Close() })
	return wire.StreamEndpoint{Binding: Name, Signaling: "ws" + strings.TrimPrefix(signaling.URL, "http")}
}

func dial(t *testing.T, endpoint wire.StreamEndpoint) *agent {
	conn := must(Dial(t.Context(), endpoint, withToken))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*agent)
}

// setpointChannel is the data channel beneath the agent's sender.
func setpointChannel(t *testing.T, a *agent) io.Writer {
	must(a.Sender(t.Context(), setpoints))
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.commands[setpoints.ID].outlet.channel
}

func piece(flags, number uint32, data []byte) []byte {
	message := append(make([]byte, headerBytes), data...)
	header{flags, number}.put(message)
	return message
}

func TestSuite(t *testing.T) {
	bindingtest.Run(t, bindingtest.Binding{
		NoStrays: true,
		Serve:    serve, Dial: Dial, Independent: true,
		SendMalformed: func(t *testing.T, endpoint wire.StreamEndpoint) {
			must(setpointChannel(t, dial(t, endpoint)).Write(piece(flagLast, 1, []byte("no frame"))))
		},
	})
}

func TestBadMessagesEndTheConnection(t *testing.T) {
	host := bindingtest.NewHost(setpoints)
	endpoint := serve(t, host, 1024)
	for name, c := range map[string]struct {
		message []byte
		want    error
	}{
		"short":         {[]byte{1}, wire.ErrFrameMalformed},
		"unknown flags": {piece(4, 1, []byte{0}), wire.ErrFrameMalformed},
		"long frame":    {piece(0, 1, make([]byte, 1025)), bindings.ErrFrameTooLarge},
		"huge seq":      {piece(flagLast, 1, wire.AppendFrame(nil, &wire.Frame{Seq: 1 << 53})), wire.ErrFrameIntegerRange},
	} {
		must(setpointChannel(t, dial(t, endpoint)).Write(c.message))
		world := <-host.Attachments
		if bindingtest.Await(t, "the end", world.Done()); !errors.Is(world.Cause(), c.want) {
			t.Errorf("%s: ended with %v", name, world.Cause())
		}
	}
}

func TestAgentMayOpenNoDataChannel(t *testing.T) {
	a := dial(t, serve(t, bindingtest.NewHost(), 0))
	must(a.link.peer.CreateDataChannel("7", nil))
	if bindingtest.Await(t, "the end", a.Done()); !strings.Contains(a.Err().Error(), "only the world opens") {
		t.Error(a.Err())
	}
}

func TestReceiptsForPiecesNotTakenFillNoQueue(t *testing.T) {
	host := bindingtest.NewHost()
	a, opened := dial(t, serve(t, host, 0)), make(chan dataChannel, 1)
	a.link.peer.OnDataChannel(func(channel *pion.DataChannel) { channel.OnOpen(func() { opened <- must(detach(channel)) }) })
	feed := (<-host.Attachments).Subscribe(bindings.Channel{ID: 1, Class: wire.Reliable})
	const size = 16_000 // one piece
	const frames, room = 2 * receiveBufferBytes / size, (receiveBufferBytes + 2*maxQueuedBytes) / size
	for frame := (wire.Frame{Payload: make([]byte, size)}); frame.Seq < frames; frame.Seq++ {
		feed.Publish(frame)
	}
	channel, taken := bindingtest.Await(t, "the data channel", opened), 0
	confirmBlindly := func() (progress bool) {
		before := taken
		taken, _, _ = feed.Progress()
		for back := range 5 {
			must(channel.Write(piece(flagWantsReceipt, uint32(taken-back), nil)))
		}
		return taken > before
	}
	for idle := 0; idle < 200; time.Sleep(time.Millisecond) {
		if idle++; confirmBlindly() {
			idle = 0
		}
	}
	if taken > room {
		t.Errorf("the world took %d frames, and the agent has room for %d", taken, room)
	}
	go func() { _ = readFrames(channel, 2*size, func(encoded []byte) ([]byte, error) { return encoded, nil }) }()
	bindingtest.Eventually(t, "the channel to go on", func() bool { taken, _, _ = feed.Progress(); return taken > room+100 })
}

func signal(t *testing.T, endpoint wire.StreamEndpoint, message any) (answer pion.SessionDescription, err error) {
	conn, _, err := wslink.Dial(t.Context(), wslink.Hooks{}, endpoint.Signaling, withToken)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	if err = wsjson.Write(t.Context(), conn, message); err == nil {
		err = wsjson.Read(t.Context(), conn, &answer)
	}
	return answer, err
}

func offerOf(media string, more ...string) pion.SessionDescription {
	lines := append([]string{
		"v=0", "o=- 1 1 IN IP4 0.0.0.0", "s=-", "t=0 0", "a=group:BUNDLE 0", "m=" + media + " 9 UDP/DTLS/SCTP webrtc-datachannel",
		"c=IN IP4 0.0.0.0", "a=mid:0", "a=setup:actpass", "a=sctp-port:5000", "a=ice-ufrag:abcd", "a=ice-pwd:" + strings.Repeat("p", 24),
		"a=fingerprint:sha-256 00" + strings.Repeat(":00", 31),
	}, more...)
	return pion.SessionDescription{Type: pion.SDPTypeOffer, SDP: strings.Join(lines, "\r\n") + "\r\n"}
}

func TestBadOffersAreRefusedWithAReason(t *testing.T) {
	endpoint := serve(t, bindingtest.NewHost(), 0)
	for want, message := range map[string]any{
		`is not {"type": "offer"`: "hello",
		"bad offer":               pion.SessionDescription{Type: pion.SDPTypeOffer, SDP: strings.Repeat("é", 500)},
		"no audio or video":       offerOf("video"),
	} {
		var refusal websocket.CloseError
		if _, err := signal(t, endpoint, message); !errors.As(err, &refusal) || refusal.Code != websocket.StatusPolicyViolation || !strings.Contains(refusal.Reason, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWorldOffersOneAddressAndCallsNobody(t *testing.T) {
	bystander := must(net.ListenUDP("udp", onLoopback))
	defer bystander.Close()
	candidate := "a=candidate:1 1 udp 2130706431 " + strings.Replace(bystander.LocalAddr().String(), ":", " ", 1) + " typ host"
	answer := must(signal(t, serve(t, bindingtest.NewHost(), 0), offerOf("application", candidate)))
	if all := strings.Count(answer.SDP, "a=candidate:"); all == 0 || all != strings.Count(answer.SDP, " 127.0.0.1 ") || !strings.Contains(answer.SDP, "a=ice-lite") {
		t.Errorf("the answer is\n%s", answer.SDP)
	}
	_ = bystander.SetReadDeadline(time.Now().Add(300 * time.Millisecond))
	if n, _ := bystander.Read(make([]byte, 1500)); n > 0 {
		t.Error("the world sent a packet to an address from the offer")
	}
}

// script is a data channel that yields fixed messages.
type script struct{ in, out [][]byte }

func (s *script) Read(p []byte) (n int, _ error) {
	if len(s.in) == 0 {
		return 0, io.EOF
	}
	n, s.in = copy(p, s.in[0]), s.in[1:]
	return n, nil
}

func (s *script) Write(p []byte) (int, error) {
	s.out = append(s.out, bytes.Clone(p))
	return len(p), nil
}

func TestOvertakenPiecesAreDiscardedAcrossTheWrap(t *testing.T) {
	channel := &script{in: [][]byte{
		piece(flagLast, math.MaxInt32, []byte("a")), piece(flagLast, math.MaxUint32-1, []byte("b")), piece(flagLast, 0, []byte("d")),
		piece(flagLast|flagWantsReceipt, math.MaxUint32, []byte("c")), piece(0, 1, []byte("e")), piece(flagLast, 2, []byte("f")),
	}}
	var frames []string
	_ = readFrames(channel, 10, func(encoded []byte) ([]byte, error) {
		frames = append(frames, string(encoded))
		return encoded, nil
	})
	if !slices.Equal(frames, []string{"a", "b", "d", "ef"}) || len(channel.out) != 1 || !bytes.Equal(channel.out[0], piece(3, math.MaxUint32, nil)) {
		t.Errorf("frames %q, receipts %v", frames, channel.out)
	}
}

func TestWindowFollowsTheDelayOfReceipts(t *testing.T) {
	w, now := newWindow(wire.LatestWins), time.Now()
	start := position{number: math.MaxUint32 - 20}
	w.sent, w.requested, w.received = start, start, start
	round := func(size int, delay time.Duration) (pieces int) {
		for ; !w.full(); pieces++ {
			w.send(size, func() time.Time { return now })
		}
		now = now.Add(delay)
		w.receipt(w.requests[len(w.requests)-1].number, now)
		return pieces
	}
	if got := round(100, time.Millisecond); got != latestWinsPieces {
		t.Errorf("%d small frames were under way", got)
	}
	for _, phase := range []struct {
		delay         time.Duration
		pieces, bytes int64
	}{
		{time.Millisecond, latestWinsPieces, maxWindowBytes}, {20 * time.Millisecond, latestWinsPieces, minWindowBytes},
		{time.Second, minPieces, minWindowBytes}, {5 * time.Millisecond, latestWinsPieces, maxWindowBytes},
	} {
		for range 10 {
			round(maxMessageBytes, phase.delay)
			round(100, phase.delay)
		}
		if w.pieces.now != phase.pieces || w.bytes.now != phase.bytes {
			t.Errorf("receipts after %v gave a window of %d pieces and %d bytes", phase.delay, w.pieces.now, w.bytes.now)
		}
	}
}
