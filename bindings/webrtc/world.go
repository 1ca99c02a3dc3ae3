package webrtc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/sdp/v3"
	pion "github.com/pion/webrtc/v4"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	connectTimeout = 10 * time.Second
	// maxUnsentReceiptBytes bounds what is kept for an agent that asks for receipts and never takes them.
	maxUnsentReceiptBytes = 64 << 10
)

// worldConn is one agent's connection at the world's end.
type worldConn struct {
	*link
	attachment    bindings.Attachment
	maxFrameBytes int
}

func (c *worldConn) serve(mux ice.UDPMux) {
	defer c.close()
	c.workers.Go(func() {
		select {
		case <-c.attachment.Done():
			c.end(errHungUp)
		case <-c.ended.Done():
			c.attachment.Close(c.fault())
		}
	})
	if err := c.connect(mux); err != nil {
		c.end(err)
		return
	}
	for _, sink := range c.attachment.Sinks() {
		c.workers.Go(func() { c.end(c.readCommands(sink)) })
	}
	// Asking for a feed moves the channels here, so they stay where they are if UDP is blocked.
	c.workers.Go(func() { relay.PumpFeeds(c.attachment, c.maxFrameBytes, c.openOutlet) })
}

func (c *worldConn) connect(mux ice.UDPMux) error {
	overdue := time.AfterFunc(connectTimeout, func() { c.end(fmt.Errorf("no WebRTC connection within %v: is UDP blocked?", connectTimeout)) })
	defer overdue.Stop()
	offer, err := c.readDescription(pion.SDPTypeOffer)
	if err != nil {
		return err
	}
	var settings pion.SettingEngine
	settings.SetLite(true)
	if err := errors.Join(settings.SetAnsweringDTLSRole(pion.DTLSRoleServer), c.openPeer(settings, mux)); err != nil {
		return err
	}
	c.peer.OnDataChannel(func(*pion.DataChannel) { c.end(errors.New("only the world opens data channels")) })
	if offer.SDP, err = withoutCandidates(offer); err == nil {
		err = c.peer.SetRemoteDescription(offer)
	}
	if err != nil {
		return fmt.Errorf("bad offer: %w", err)
	}
	answer, err := c.peer.CreateAnswer(nil)
	if err != nil {
		return fmt.Errorf("bad offer: %w", err)
	}
	if err := c.describe(answer); err != nil {
		return err
	}
	return c.await(c.up)
}

// withoutCandidates leaves an agent no way to point the world at a third party.
func withoutCandidates(offer pion.SessionDescription) (string, error) {
	parsed, err := offer.Unmarshal()
	if err != nil {
		return "", err
	}
	if len(parsed.MediaDescriptions) != 1 || parsed.MediaDescriptions[0].MediaName.Media != "application" {
		return "", errors.New("it must have a data channel and no audio or video")
	}
	media := parsed.MediaDescriptions[0]
	media.Attributes = slices.DeleteFunc(media.Attributes, sdp.Attribute.IsICECandidate)
	text, err := parsed.Marshal()
	return string(text), err
}

func (c *worldConn) openChannel(channel bindings.Channel, protocol string) (dataChannel, error) {
	// A lost packet need not hold up newer frames where each is a single piece.
	small := channel.MaxPayloadBytes > 0 && channel.MaxPayloadBytes+wire.MaxFrameHeaderBytes <= maxPieceBytes
	created, err := c.peer.CreateDataChannel(strconv.Itoa(int(channel.ID)),
		&pion.DataChannelInit{Protocol: &protocol, Ordered: new(channel.Class == wire.Reliable || !small)})
	if err != nil {
		return dataChannel{}, err
	}
	return detach(created) // it is open at once, since the connection is up
}

func (c *worldConn) readCommands(sink bindings.Sink) error {
	channel, err := c.openChannel(sink.Channel(), commandProtocol)
	if err != nil {
		return err
	}
	sinks := relay.SomeSinksOf(c.attachment, sink)
	var frame wire.Frame
	return readFrames(boundedReceipts{channel}, sinks.ReadLimit(c.maxFrameBytes), func(encoded []byte) ([]byte, error) {
		return encoded, sinks.Deliver(encoded, &frame)
	})
}

type boundedReceipts struct{ dataChannel }

func (b boundedReceipts) Write(receipt []byte) (int, error) {
	if b.queue.BufferedAmount() > maxUnsentReceiptBytes {
		return 0, errors.New("the agent does not take its receipts")
	}
	return b.ReadWriter.Write(receipt)
}

func (c *worldConn) openOutlet(_ context.Context, channel bindings.Channel) (relay.Outlet, error) {
	opened, err := c.openChannel(channel, string(channel.Class))
	if err != nil {
		c.end(err)
		return nil, bindings.ErrClosed
	}
	return newOutlet(c.link, opened, channel.Class), nil
}
