package fanout

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// envelopeBytes is a frame's header with every registered extension.
const envelopeBytes = 28 + 2 + 3*10

var errReissued = errors.New("the session's endpoints were withdrawn")

// offer is an endpoint as one session was told of it.
type offer struct {
	binding  string
	channels map[string]uint16 // the ids listed; nil for all channels, those subscribed later too
	signaled bool              // the agent authenticates before the connection exists
}

// carries goes by id, since a list that the agent was given cannot name a later subscription (AWP-TRN-012).
func (o *offer) carries(grant Grant) bool {
	return o.channels == nil || o.channels[grant.Name] == grant.ID
}

// Endpoints lists the stream endpoints for session.ready, inline last, and from now on admits
// stream connections that present token. Call it on opening and on each resumption, with
// all the session's grants, before the response is sent. It ends earlier stream connections.
func (s *Session) Endpoints(token string, grants []Grant) []wire.StreamEndpoint {
	var endpoints []wire.StreamEndpoint
	var offers []offer
	for _, binding := range s.hub.config.Bindings {
		if endpoint, o, ok := s.hub.assign(binding, grants); ok {
			endpoints, offers = append(endpoints, endpoint), append(offers, o)
		}
	}
	hash := sha256.Sum256([]byte(token))

	s.hub.routing.Lock()
	defer s.hub.routing.Unlock()
	if s.routing.closedNS == 0 {
		s.withdrawEndpoints()
		s.routing.token, s.routing.offers, s.routing.attachments = hash, offers, make([]*attachment, len(offers))
		s.hub.routing.tokens[hash] = s
		for _, grant := range grants {
			s.grantCommand(grant) // an agent may attach before Grant, and a connection's sinks are fixed
		}
	}
	return append(endpoints, wire.StreamEndpoint{Binding: Inline})
}

// assign gives an endpoint the channels that it may carry and whose largest frame fits (AWP-TRN-011).
func (h *Hub) assign(binding Binding, grants []Grant) (wire.StreamEndpoint, offer, bool) {
	endpoint := binding.Endpoint()
	endpoint.Channels = nil
	room := cmp.Or(endpoint.MaxFrameBytes, wire.DefaultMaxFrameBytes) - envelopeBytes
	able := map[string]bool{}
	consider := func(name string, maxPayloadBytes int) {
		if maxPayloadBytes <= room && (binding.Channels == nil || slices.Contains(binding.Channels, name)) {
			able[name] = true
		}
	}
	for name, source := range h.sources {
		consider(name, source.config.MaxPayloadBytes)
	}
	for name, command := range h.commands {
		consider(name, command.MaxPayloadBytes)
	}
	o := offer{binding: endpoint.Binding, signaled: endpoint.Signaling != ""}
	if len(able) == len(h.sources)+len(h.commands) {
		return endpoint, o, true
	}
	o.channels = map[string]uint16{}
	for _, grant := range grants {
		if able[grant.Name] {
			endpoint.Channels, o.channels[grant.Name] = append(endpoint.Channels, grant.ID), grant.ID
		}
	}
	return endpoint, o, len(o.channels) > 0
}

func (s *Session) withdrawEndpoints() {
	delete(s.hub.routing.tokens, s.routing.token)
	for _, a := range s.routing.attachments {
		if a != nil {
			a.detach(errReissued)
		}
	}
	s.reroute()
	s.routing.token, s.routing.offers, s.routing.attachments = tokenHash{}, nil, nil
	for _, c := range s.routing.commands {
		c.routing.moved = false
	}
}

// carrierOf is the most preferred open connection that carries a channel, or nil.
func (s *Session) carrierOf(grant Grant) *attachment {
	for i, a := range s.routing.attachments {
		if a != nil && !a.routing.signaling && s.routing.offers[i].carries(grant) {
			return a
		}
	}
	return nil
}

func (s *Session) reroute() {
	for _, c := range s.routing.commands {
		c.routing.moved = c.routing.moved || s.carrierOf(c.grant()) != nil
	}
	for _, sub := range s.routing.subscriptions {
		if sub.active && (sub.feed != nil || s.carrierOf(sub.grant) != nil) {
			sub.route()
		}
	}
}
