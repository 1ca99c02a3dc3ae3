// Package webrtc is AWP's webrtc stream binding: a data channel for each AWP channel, set up
// over a WebSocket. docs/bindings/webrtc.md defines it.
package webrtc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/pion/ice/v4"
	"github.com/pion/interceptor"
	"github.com/pion/logging"
	pion "github.com/pion/webrtc/v4"

	"github.com/awp-edge/awp-edge/bindings/internal/wslink"
)

// Name is the binding's name in stream_endpoints.
const Name = "webrtc"

const (
	// commandProtocol marks a command channel. An observation channel's protocol is its class.
	commandProtocol = "command"
	maxSignalBytes  = 32 << 10
	// socketBytes holds the windows of several channels, so that a burst is not lost in the kernel.
	socketBytes = 4 << 20
	// minRetransmitTimeout keeps a lost retransmission within the command watchdog. The price is that
	// a lone packet, whose acknowledgement SCTP delays by 200 ms, is sent twice.
	minRetransmitTimeout = 50 * time.Millisecond
	maxRetransmitTimeout = time.Second
)

// errHungUp is the cause when either end closes in good order.
var errHungUp = errors.New("hung up")

// silent keeps a stranger's packets out of the log. Whatever ends a connection becomes its cause.
var silent = &logging.DefaultLoggerFactory{Writer: io.Discard, DefaultLogLevel: logging.LogLevelDisabled}

// listenUDP opens the only socket that its peer connections use.
func listenUDP(address *net.UDPAddr) (*ice.UDPMuxDefault, error) {
	socket, err := net.ListenUDP("udp", address)
	if err != nil {
		return nil, err
	}
	_ = socket.SetReadBuffer(socketBytes) // the kernel grants what it may
	return ice.NewUDPMuxDefault(ice.UDPMuxParams{UDPConn: socket, Logger: silent.NewLogger("")}), nil
}

// dataChannel is a detached channel, and the handle that shows its send queue.
type dataChannel struct {
	io.ReadWriter
	queue *pion.DataChannel
}

func detach(opened *pion.DataChannel) (dataChannel, error) {
	detached, err := opened.Detach()
	return dataChannel{detached, opened}, err
}

// link is what both ends hold: the signaling WebSocket and the peer connection, which end together.
type link struct {
	signaling *websocket.Conn
	socket    net.Conn
	peer      *pion.PeerConnection
	up        chan struct{} // closed when data channels can be used
	ended     context.Context
	end       context.CancelCauseFunc
	workers   sync.WaitGroup
}

func newLink(signaling *websocket.Conn, socket net.Conn) *link {
	signaling.SetReadLimit(maxSignalBytes)
	l := &link{signaling: signaling, socket: socket, up: make(chan struct{})}
	l.ended, l.end = context.WithCancelCause(context.Background())
	return l
}

// openPeer adds what both ends need to settings. The mux's address is the only candidate.
func (l *link) openPeer(settings pion.SettingEngine, mux ice.UDPMux) (err error) {
	settings.LoggerFactory = silent
	settings.SetICEUDPMux(mux)
	settings.SetNetworkTypes([]pion.NetworkType{pion.NetworkTypeUDP4, pion.NetworkTypeUDP6})
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetPrflxAcceptanceMinWait(0)
	settings.DetachDataChannels()
	settings.EnableSCTPZeroChecksum(true) // DTLS has checked the packet
	settings.SetSCTPMaxMessageSize(maxMessageBytes)
	settings.SetSCTPRTOMin(minRetransmitTimeout)
	settings.SetSCTPRTOMax(maxRetransmitTimeout)
	settings.SetSCTPMinCwnd(2 * minWindowBytes) // radio loss must not choke small frames; the windows yield to congestion
	api := pion.NewAPI(pion.WithSettingEngine(settings), pion.WithMediaEngine(&pion.MediaEngine{}), pion.WithInterceptorRegistry(&interceptor.Registry{}))
	if l.peer, err = api.NewPeerConnection(pion.Configuration{}); err != nil {
		return err
	}
	l.peer.OnConnectionStateChange(func(state pion.PeerConnectionState) {
		if state == pion.PeerConnectionStateFailed {
			l.end(errors.New("the peer connection failed"))
		}
	})
	first, err := l.peer.CreateDataChannel("awp", &pion.DataChannelInit{Negotiated: new(true), ID: new(uint16(0))})
	if err == nil {
		first.OnOpen(func() { close(l.up) })
	}
	return err
}

// describe sends this end's offer or answer.
func (l *link) describe(description pion.SessionDescription) error {
	gathered := pion.GatheringCompletePromise(l.peer)
	if err := l.peer.SetLocalDescription(description); err != nil {
		return err
	}
	if err := l.await(gathered); err != nil {
		return err
	}
	message, err := json.Marshal(l.peer.LocalDescription())
	if err != nil {
		return err
	}
	return l.signaling.Write(l.ended, websocket.MessageText, message)
}

// readDescription waits for the peer's one signaling message. Whatever follows that ends the link.
func (l *link) readDescription(want pion.SDPType) (description pion.SessionDescription, err error) {
	var message []byte
	arrived := make(chan struct{})
	l.workers.Go(func() {
		var err error
		if _, message, err = l.signaling.Read(context.Background()); err == nil {
			close(arrived)
			if _, _, err = l.signaling.Read(context.Background()); err == nil {
				err = errors.New("a second signaling message")
			}
		}
		if wslink.Orderly(err) {
			err = errHungUp
		}
		l.end(err)
	})
	if err := l.await(arrived); err != nil {
		return description, err
	}
	if json.Unmarshal(message, &description) != nil || description.Type != want {
		return description, fmt.Errorf(`the signaling message is not {"type": %q, "sdp": "..."}`, want)
	}
	return description, nil
}

func (l *link) await(event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-l.ended.Done():
		return context.Cause(l.ended)
	}
}

// close waits for the link to end, tells the peer why, and releases everything.
func (l *link) close() {
	<-l.ended.Done()
	wslink.HangUp(l.signaling, l.socket, l.fault())
	if l.peer != nil {
		_ = l.peer.Close()
	}
	l.workers.Wait()
}

// fault is why the link ended, or nil if nothing went wrong.
func (l *link) fault() error {
	if cause := context.Cause(l.ended); !errors.Is(cause, errHungUp) {
		return cause
	}
	return nil
}
