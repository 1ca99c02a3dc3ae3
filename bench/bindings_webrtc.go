package bench

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/pion/ice/v4"
	pion "github.com/pion/webrtc/v4"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/wire"
)

// dataChannelMessageBytes is what the binding cuts frames to, since browsers take little more.
const dataChannelMessageBytes = 16 << 10

var anyLoopbackUDPPort = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}

func serveWebRTC(host bindings.Host, _ string) (wire.StreamEndpoint, error) {
	server, err := webrtc.Listen(anyLoopbackUDPPort, host, 0)
	if err != nil {
		return wire.StreamEndpoint{}, err
	}
	url, err := serveWebSocket(server)
	return wire.StreamEndpoint{Signaling: url}, err
}

// openBareChannel connects one data channel, which lasts until ctx ends.
func openBareChannel(ctx context.Context, signaling *websocket.Conn, offering bool) (io.ReadWriter, error) {
	defer func() { _ = signaling.CloseNow() }()
	socket, err := net.ListenUDP("udp", anyLoopbackUDPPort)
	if err != nil {
		return nil, err
	}
	_ = socket.SetReadBuffer(4 << 20)
	mux := ice.NewUDPMuxDefault(ice.UDPMuxParams{UDPConn: socket})
	var settings pion.SettingEngine
	settings.SetICEUDPMux(mux)
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.EnableSCTPZeroChecksum(true)
	settings.DetachDataChannels()
	peer, err := pion.NewAPI(pion.WithSettingEngine(settings)).NewPeerConnection(pion.Configuration{})
	if err != nil {
		return nil, errors.Join(err, mux.Close())
	}
	context.AfterFunc(ctx, func() { _, _ = peer.Close(), mux.Close() })
	channel, err := peer.CreateDataChannel("", &pion.DataChannelInit{Negotiated: new(true), ID: new(uint16(0))})
	if err != nil {
		return nil, err
	}
	opened := make(chan struct{})
	channel.OnOpen(func() { close(opened) })
	if err := negotiate(ctx, signaling, peer, offering); err != nil {
		return nil, err
	}
	select {
	case <-opened:
		return channel.Detach()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func negotiate(ctx context.Context, signaling *websocket.Conn, peer *pion.PeerConnection, offering bool) error {
	tell := func(own pion.SessionDescription, err error) error {
		gathered := pion.GatheringCompletePromise(peer)
		if err := errors.Join(err, peer.SetLocalDescription(own)); err != nil {
			return err
		}
		<-gathered
		return wsjson.Write(ctx, signaling, peer.LocalDescription())
	}
	hear := func() error {
		var theirs pion.SessionDescription
		return errors.Join(wsjson.Read(ctx, signaling, &theirs), peer.SetRemoteDescription(theirs))
	}
	if offering {
		return errors.Join(tell(peer.CreateOffer(nil)), hear())
	}
	return errors.Join(hear(), tell(peer.CreateAnswer(nil)))
}

func serveBareWebRTC(string) (string, error) {
	return serveWebSocket(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signaling, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		channel, err := openBareChannel(forever, signaling, false)
		if err != nil {
			return
		}
		message := make([]byte, requestBytes)
		answerRequests(func() ([]byte, error) { _, err := channel.Read(message); return message, err }, func(r request) error {
			for piece := range slices.Chunk(r.payload(), dataChannelMessageBytes) {
				if _, err := channel.Write(piece); err != nil {
					return err
				}
			}
			return nil
		})
	}))
}

func dialBareWebRTC(ctx context.Context, url string) (exchange, error) {
	signaling, _, err := websocket.Dial(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	channel, err := openBareChannel(ctx, signaling, true)
	return asking(func(message []byte) error { _, err := channel.Write(message); return err },
		func(_ request, into []byte) error { _, err := io.ReadFull(channel, into); return err }), err
}
