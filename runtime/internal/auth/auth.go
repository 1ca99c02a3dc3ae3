// Package auth decides who may connect: credentials, TLS, the Host and Origin checks,
// and a listener that stays bounded under a storm of connections.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/awp-edge/awp-edge/internal/bearer"
)

// Role is what a credential permits. Each role includes those before it.
type Role uint8

const (
	// Nobody has no valid credential.
	Nobody Role = iota
	// Observer only reads.
	Observer
	// Agent may bind embodiments and move them.
	Agent
	// Operator may also approve actions and release the e-stop.
	Operator
)

func (r Role) String() string { return [...]string{"nobody", "observer", "agent", "operator"}[r] }

// Tokens are the bearer tokens of the roles. An empty one admits nobody.
type Tokens struct{ Observer, Agent, Operator string }

// NewToken returns an unguessable token that is valid in a subprotocol.
func NewToken() string { return rand.Text() }

// Credentials maps what a peer presents to a role. It keeps only digests.
type Credentials struct {
	digests map[Role][sha256.Size]byte
}

// NewCredentials refuses tokens that a client could not send, or that two roles share.
func NewCredentials(tokens Tokens) (*Credentials, error) {
	credentials := &Credentials{digests: map[Role][sha256.Size]byte{}}
	for role, token := range map[Role]string{Observer: tokens.Observer, Agent: tokens.Agent, Operator: tokens.Operator} {
		if token == "" {
			continue
		}
		if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' || c == ',' }) {
			return nil, fmt.Errorf("the %s token holds a space, a comma, a line break or a character outside ASCII", role)
		}
		if credentials.RoleOfToken(token) != Nobody {
			return nil, errors.New("two roles have the same token")
		}
		credentials.digests[role] = sha256.Sum256([]byte(token))
	}
	return credentials, nil
}

// RoleOfToken takes the same time however much of the token is right.
func (c *Credentials) RoleOfToken(token string) Role {
	presented, found := sha256.Sum256([]byte(token)), Nobody
	for role, digest := range c.digests {
		if subtle.ConstantTimeCompare(presented[:], digest[:]) == 1 {
			found = role
		}
	}
	return found
}

// Role is that of the request's credentials.
func (c *Credentials) Role(r *http.Request) Role {
	return c.RoleOf(bearer.Token(r), r.TLS != nil && len(r.TLS.VerifiedChains) > 0)
}

// RoleOf is the token's role. With no token, a verified client certificate makes an Agent.
func (c *Credentials) RoleOf(token string, certified bool) Role {
	if token == "" && certified {
		return Agent
	}
	return c.RoleOfToken(token)
}

// Admit returns the request's role if it is at least the given one. Otherwise it answers the request.
func (c *Credentials) Admit(w http.ResponseWriter, r *http.Request, least Role) (Role, bool) {
	if bearer.RefuseInURL(w, r) {
		return Nobody, false
	}
	switch role := c.Role(r); {
	case role == Nobody:
		bearer.Refuse(w, "missing or wrong bearer token: an agent's is $AWP_TOKEN, or agent/token in the state directory")
	case role < least:
		http.Error(w, fmt.Sprintf("this needs the %s token, not the %s's", least, role), http.StatusForbidden)
	default:
		return role, true
	}
	return Nobody, false
}

// Require passes on only the requests that Admit accepts.
func (c *Credentials) Require(least Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, ok := c.Admit(w, r, least); ok {
			next.ServeHTTP(w, r)
		}
	})
}
