package webrtc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/pion/ice/v4"
	pion "github.com/pion/webrtc/v4"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/internal/relay"
	"github.com/awp-edge/awp-edge/bindings/internal/wslink"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// receiveBufferBytes is shared by all channels, so it must hold the window of each that has stalled.
	receiveBufferBytes = 64 * maxWindowBytes
	maxChannels        = 1024
)

type agent struct {
	*relay.Agent
	link          *link
	maxFrameBytes int
	released      chan struct{}

	mu       sync.Mutex
	commands map[uint16]*command
	opened   int
}

// command is a command channel, which the agent may ask for before the world has opened it.
type command struct {
	open   chan struct{}
	outlet *outlet
	start  sync.Once
	sender bindings.Sender
}

// Dial is the agent's end, a bindings.Dialer. It uses only the local address that reaches the signaling.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	signaling, socket, err := wslink.Dial(ctx, wslink.Hooks{}, endpoint.Signaling, options)
	if err != nil {
		return nil, err
	}
	local := socket.LocalAddr().(*net.TCPAddr)
	mux, err := listenUDP(&net.UDPAddr{IP: local.IP, Zone: local.Zone})
	if err != nil {
		wslink.HangUp(signaling, socket, nil)
		return nil, err
	}
	a := &agent{
		Agent: relay.NewAgent(options), link: newLink(signaling, socket), released: make(chan struct{}), commands: map[uint16]*command{},
		maxFrameBytes: cmp.Or(endpoint.MaxFrameBytes, wire.DefaultMaxFrameBytes),
	}
	keep := context.AfterFunc(ctx, func() { a.link.end(fmt.Errorf("no WebRTC connection (is UDP blocked?): %w", ctx.Err())) })
	err = a.connect(mux)
	keep()
	go a.release(mux)
	if err != nil {
		a.link.end(err)
		<-a.released
		return nil, fmt.Errorf("connect through %s: %w", endpoint.Signaling, err)
	}
	return a, nil
}

func (a *agent) connect(mux ice.UDPMux) error {
	var settings pion.SettingEngine
	settings.SetSCTPMaxReceiveBufferSize(receiveBufferBytes)
	if err := a.link.openPeer(settings, mux); err != nil {
		return err
	}
	peer := a.link.peer
	peer.OnDataChannel(func(channel *pion.DataChannel) {
		channel.OnOpen(func() {
			if err := a.accept(channel); err != nil {
				a.link.end(err)
			}
		})
	})
	offer, err := peer.CreateOffer(nil)
	if err != nil {
		return err
	}
	if err := a.link.describe(offer); err != nil {
		return err
	}
	answer, err := a.link.readDescription(pion.SDPTypeAnswer)
	if err != nil {
		return err
	}
	if err := peer.SetRemoteDescription(answer); err != nil {
		return err
	}
	return a.link.await(a.link.up)
}

// accept starts to serve a data channel that the world has opened.
func (a *agent) accept(opened *pion.DataChannel) error {
	id, err := strconv.ParseUint(opened.Label(), 10, 16)
	if err != nil {
		return malformed("a data channel's label is no channel id")
	}
	channel, err := detach(opened)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.opened++; a.opened > maxChannels {
		return errors.New("the world opened too many data channels")
	}
	if err := a.Err(); err != nil {
		return err
	}
	if opened.Protocol() == commandProtocol {
		c := a.commandLocked(uint16(id))
		if c.outlet != nil {
			return malformed("a command channel was opened twice")
		}
		c.outlet = newOutlet(a.link, channel, wire.LatestWins)
		close(c.open)
		return nil
	}
	class := wire.LossClass(opened.Protocol())
	a.link.workers.Go(func() {
		var frame wire.Frame
		a.link.end(readFrames(channel, a.maxFrameBytes, func(encoded []byte) ([]byte, error) { return a.DeliverOwn(encoded, &frame, class) }))
	})
	return nil
}

func (a *agent) commandLocked(id uint16) *command {
	if a.commands[id] == nil {
		a.commands[id] = &command{open: make(chan struct{})}
	}
	return a.commands[id]
}

// Sender waits for the world to open the channel.
func (a *agent) Sender(ctx context.Context, channel bindings.Channel) (bindings.Sender, error) {
	a.mu.Lock()
	c := a.commandLocked(channel.ID)
	a.mu.Unlock()
	select {
	case <-c.open:
		c.start.Do(func() { c.sender = a.NewSender(channel, a.maxFrameBytes, c.outlet) })
		return c.sender, nil
	case <-a.Done():
		return nil, a.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *agent) release(mux ice.UDPMux) {
	defer close(a.released)
	select {
	case <-a.link.ended.Done():
	case <-a.Done():
		a.link.end(a.Err())
	}
	a.mu.Lock() // so that no worker starts from now on
	a.End(fmt.Errorf("%w: %w", bindings.ErrClosed, context.Cause(a.link.ended)))
	a.mu.Unlock()
	a.link.close()
	_ = mux.Close()
}

func (a *agent) Close() error {
	a.link.end(errHungUp)
	<-a.released
	return nil
}
