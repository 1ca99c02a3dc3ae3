package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// Channel subscribes to an observation channel at its full rate, unless the session
// has it already. Every call with one name returns the same Channel.
func (s *Session) Channel(ctx context.Context, name string) (*Channel, error) {
	if channel := s.channelByName(name); channel != nil {
		return channel, nil
	}
	return s.Subscribe(ctx, name, 0)
}

// Subscribe is Channel with a rate in hertz, zero for the full one. It also changes a rate.
func (s *Session) Subscribe(ctx context.Context, name string, rateHz float64) (*Channel, error) {
	if err := s.checkReadable(name); err != nil {
		return nil, err
	}
	request := wire.Subscribe{Channels: []wire.Subscription{{Channel: name, RateHz: rateHz}}}
	if err := s.callAgain(ctx, wire.MethodSubscribe, request, taking(s.takeGrants)); err != nil {
		return nil, fmt.Errorf("subscribing to %s: %w", name, err)
	}
	channel := s.channelByName(name)
	if channel == nil {
		return nil, fmt.Errorf("the world did not grant channel %s to a session that binds %v", name, s.embodiments)
	}
	if err := s.moveLate(ctx, channel); err != nil {
		_ = channel.Close(ctx)
		return nil, err
	}
	return channel, nil
}

// Close unsubscribes. A blocked Read returns an error.
func (c *Channel) Close(ctx context.Context) error {
	if c.route.Load().err != nil {
		return nil
	}
	request := wire.Unsubscribe{Channels: []string{c.info.Name}}
	return c.session.callAgain(ctx, wire.MethodUnsubscribe, request, taking(c.session.takeGrants))
}

func (s *Session) takeGrants(result *wire.SubscribeResult) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready.Granted.Channels = result.Granted
	s.grantLocked(result.Granted)
	return nil
}

// grantLocked makes the session's channels those of a complete list of grants.
func (s *Session) grantLocked(grants []wire.ChannelGrant) {
	for id, channel := range s.channels {
		if !slices.ContainsFunc(grants, func(g wire.ChannelGrant) bool { return g.ChannelID == id && g.Channel == channel.info.Name }) {
			channel.endLocked(fmt.Errorf("channel %s is no longer subscribed", channel.info.Name))
			delete(s.channels, id)
		}
	}
	for _, grant := range grants {
		declared, err := findChannel(slices.Concat(s.manifest.ObservationChannels, s.manifest.CommandChannels), grant.Channel)
		info := bindings.Channel{ID: grant.ChannelID, Name: grant.Channel, Class: declared.LossClass}
		if _, notCommand := findChannel(s.manifest.CommandChannels, grant.Channel); notCommand == nil {
			if s.commands[info.Name] == nil {
				s.commands[info.Name] = &commandChannel{info: info}
			}
		} else if err == nil && s.channels[info.ID] == nil {
			c := &Channel{session: s, info: info, declared: declared, perTick: grant.RateHz == 0}
			c.reading = c.inlineRoute()
			c.reading.replaced = make(chan struct{})
			c.route.Store(c.reading)
			s.channels[info.ID] = c
		}
	}
	s.announceLocked()
}

func (s *Session) channelByID(id uint16) *Channel {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.channels[id]
}

func (s *Session) channelByName(name string) *Channel {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, channel := range s.channels {
		if channel.info.Name == name {
			return channel
		}
	}
	return nil
}
