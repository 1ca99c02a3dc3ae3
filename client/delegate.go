package client

import (
	"errors"
	"net/url"
)

// SharedMemory gives what another process needs to carry this session's frames itself, as docs/bindings/shm.md
// describes: the path of the socket, and the token. Connect with Binding "inline", since the session has one stream.
func (s *Session) SharedMemory() (socket, token string, err error) {
	ready := s.readyNow()
	for _, endpoint := range ready.StreamEndpoints {
		if streamBindings[endpoint.Binding].mapped {
			reachable, _ := s.address.frameSocket(endpoint.URL)
			parsed, err := url.Parse(reachable)
			if err != nil {
				return "", "", err
			}
			return parsed.Path, ready.SessionToken, nil
		}
	}
	return "", "", errors.New("the world offers no shared memory")
}

// Done is closed when the action has ended. Unlike Wait, waiting for it is no sign of the policy's life.
func (a *Action) Done() <-chan struct{} { return a.done }
