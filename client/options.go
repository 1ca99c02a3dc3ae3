// Package client is the agent side of the Agent World Protocol, 0.1-draft.12:
// what a Go policy uses to observe and move a robot.
//
// A Session keeps its connection, clock estimate and frame streams alive by
// itself. It does not keep motion alive by itself: while an action is live, the
// world's watchdog is fed only by what the policy does. See Session.KeepAlive.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/wire"
)

// Options say where and how to connect. The zero value binds the first
// embodiment of the instance that runs on this machine.
type Options struct {
	// URL is the control channel: ws://, wss://, grpc:// or grpcs://. The default is $AWP_URL, then the local instance.
	URL string
	// Token is the bearer token. The default is $AWP_TOKEN, then the local instance's.
	Token string
	// StateDir names the local instance. The default is $AWP_EDGE_STATE_DIR, then XDG's.
	StateDir string
	// TLS is nil for the system's defaults.
	TLS *tls.Config
	// Command starts a world as a child process, in place of URL, as in
	// {"awp-edge", "run", "--stdio"}. The child ends with the session.
	Command []string

	// Name identifies the policy in the world's logs. The default is the program's name.
	Name string
	// Embodiments are the bodies to bind. The default is the manifest's first.
	Embodiments []string
	// Observer binds none, and can only read.
	Observer bool
	// Subscribe lists channels to start with the session. Session.Channel adds more.
	Subscribe []string
	// Modalities adds vendor modalities to the registered ones and awp-edge's own.
	Modalities []string
	// Admin asks for operations such as wire.AdminReset.
	Admin []string
	// Task says in words what the session is for.
	Task string
	// Seed seeds a simulated world.
	Seed *uint64
	// TransferToken takes the embodiment over from the session that issued the token.
	TransferToken string

	// Binding insists on one way of carrying frames, such as "shm", "ws" or "inline".
	// The default is the first of the world's that works.
	Binding string
	// Patience bounds the wait for an embodiment that another session holds, as a dead
	// policy's does until its reconnect window ends. The default is 10 s; negative does not wait.
	Patience time.Duration
	// Log hears of waiting, fallback and reconnection. The default is standard error.
	Log *zerolog.Logger
}

const defaultPatience = 10 * time.Second

// controlDialers has the control bindings that a URL can name, by scheme.
var controlDialers = map[string]controlDialer{
	"ws":    dialWebSocket,
	"wss":   dialWebSocket,
	"grpc":  dialGRPC,
	"grpcs": dialGRPC,
}

// address is where a world is, once the defaults are filled in.
type address struct {
	name string // for messages
	dial func(ctx context.Context) (transport, error)
	// resumable is false for a child process, whose world ends with the connection.
	resumable bool
	// dir is the state directory, which may be another instance's unless local is set.
	dir   statedir.Dir
	local bool
}

func (o *Options) locate() (address, error) {
	dir, dirErr := statedir.Resolve(o.StateDir)
	if len(o.Command) > 0 {
		dial := func(context.Context) (transport, error) { return startChild(o.Command) }
		return address{name: o.Command[0], dial: dial, dir: dir}, nil
	}
	var instance statedir.Instance
	if dirErr == nil {
		instance, dirErr = dir.ReadInstance()
	}
	target := cmp.Or(o.URL, os.Getenv("AWP_URL"), instance.URL)
	if target == "" {
		return address{}, cmp.Or(dirErr, fmt.Errorf("%s names no URL", dir.InstanceFile()))
	}
	parsed, err := url.Parse(target)
	if err != nil || controlDialers[parsed.Scheme] == nil {
		return address{}, fmt.Errorf("%q is not the URL of a world, such as ws://127.0.0.1:8710", target)
	}
	local := dirErr == nil && sameHost(parsed, instance.URL)

	// The local token goes to no other world, unless the user named the directory beside the URL.
	token := cmp.Or(o.Token, os.Getenv("AWP_TOKEN"))
	if named := o.StateDir != "" || os.Getenv("AWP_EDGE_STATE_DIR") != ""; token == "" && dirErr == nil && (local || named) {
		if token, err = dir.ReadToken(dir.AgentToken()); err != nil && !errors.Is(err, os.ErrNotExist) {
			return address{}, err
		}
	}
	dial := func(ctx context.Context) (transport, error) {
		return controlDialers[parsed.Scheme](ctx, target, token, o.TLS)
	}
	// The local instance's certificate is for other machines, so go round it unless told otherwise.
	if _, err := os.Stat(dir.AgentSocket()); err == nil && parsed.Scheme == "wss" && o.TLS == nil && cmp.Or(o.URL, os.Getenv("AWP_URL")) == "" {
		dial = func(ctx context.Context) (transport, error) {
			return dialWebSocketOver(ctx, "ws://localhost", token, statedir.Transport(dir.AgentSocket()))
		}
	}
	return address{name: parsed.Redacted(), dial: dial, resumable: true, dir: dir, local: local}, nil
}

// frameSocket replaces a shm endpoint whose socket does not exist here, as in a container,
// by the one in the state directory. Ours reports that the result is that one.
func (a address) frameSocket(endpoint string) (reachable string, ours bool) {
	parsed, err := url.Parse(endpoint)
	if err != nil || a.dir == "" {
		return endpoint, false
	}
	here := a.dir.FrameSocket()
	if _, err := os.Stat(parsed.Path); err != nil {
		if _, err := os.Stat(here); err == nil {
			parsed.Path = here
		}
	}
	return parsed.String(), parsed.Path == here
}

func sameHost(a *url.URL, other string) bool {
	b, err := url.Parse(other)
	if err != nil {
		return false
	}
	loopback := func(u *url.URL) bool { return u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1" }
	return a.Host == b.Host || loopback(a) && loopback(b) && a.Port() == b.Port()
}

func (o *Options) logger() zerolog.Logger {
	if o.Log != nil {
		return *o.Log
	}
	return zerolog.New(printable.Log(os.Stderr, false)).Level(zerolog.InfoLevel).With().Timestamp().Logger()
}

func (o *Options) sessionOpen(manifest *wire.Manifest, embodiments []string) wire.SessionOpen {
	open := wire.SessionOpen{
		Mode: manifest.TimeModels[0], Admin: o.Admin, Seed: o.Seed,
		Takeover: o.TransferToken != "", TransferToken: o.TransferToken,
	}
	if len(embodiments) == 1 {
		open.Embodiment = embodiments[0]
	} else {
		open.Embodiments = embodiments
	}
	if open.Mode == wire.Lockstep && manifest.TickAuthority == "any_session" && !o.Observer {
		open.Admin = union([]string{wire.AdminTick}, o.Admin)
	}
	for _, name := range o.Subscribe {
		open.Subscribe = append(open.Subscribe, wire.Subscription{Channel: name})
	}
	if o.Task != "" {
		open.Task = &wire.Task{Content: []wire.ContentBlock{{Type: "text", Text: o.Task}}}
	}
	return open
}
