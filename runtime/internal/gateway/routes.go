package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
	"github.com/awp-edge/awp-edge/runtime/internal/console"
)

func (g *Gateway) listen() (err error) {
	if g.server, err = auth.Listen(g.Robot.Network); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w: stop the program that has it, or pass --listen with another port", err)
	} else if err != nil {
		return err
	}
	g.onClose(func() { _ = g.server.Close() })
	return nil
}

// address is where a program on this machine reaches the server.
func (g *Gateway) address(plain, secure string) string {
	host, _, _ := net.SplitHostPort(g.Robot.Network.Listen)
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = "localhost"
	}
	scheme := plain
	if g.server.TLS() != nil {
		scheme = secure
	}
	return scheme + "://" + net.JoinHostPort(host, fmt.Sprint(g.server.Addr().Port))
}

// URL is the control channel's.
func (g *Gateway) URL() string { return g.address("ws", "wss") }

// ConsoleURL holds the operator's credential.
func (g *Gateway) ConsoleURL() string { return statedir.ConsoleURL(g.URL(), g.tokens.Operator) }

func (g *Gateway) serve() error {
	console.Mount(g.routes, g.thread.HTTPHandler(g.credentials))
	g.routes.Handle("GET /shapes", g.credentials.Require(auth.Observer, http.HandlerFunc(g.serveShapes)))
	g.warnOfUnguarded()
	g.startReporting()
	g.mountReports(g.routes, func(route http.Handler) http.Handler { return g.credentials.Require(auth.Observer, route) })
	go func() {
		if err := g.server.Serve(g.routes); err != nil {
			g.Log.Error().Err(err).Msg("no longer accepting connections")
		}
	}()
	if err := errors.Join(g.serveOperator(), g.serveAgents()); err != nil {
		return err
	}
	instance, err := json.Marshal(statedir.Instance{URL: g.URL(), PID: os.Getpid(), Arms: len(g.Robot.Arms)})
	if err != nil {
		return err
	}
	return g.claim.Write(g.Dir.InstanceFile(), instance)
}

// serveOperator needs no token: only the runtime's own user can reach the socket.
func (g *Gateway) serveOperator() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: g.Dir.OperatorSocket()})
	if err != nil {
		return fmt.Errorf("operator socket: %w", err)
	}
	listener.SetUnlinkOnClose(false) // the claim removes it, if it is still ours
	routes := http.NewServeMux()
	g.mountReports(routes, func(route http.Handler) http.Handler { return route })
	g.mountRecording(routes)
	routes.HandleFunc("POST /estop/release", func(w http.ResponseWriter, r *http.Request) {
		if err := g.releaseEStop(r.Context()); err != nil {
			writeJSON(w, http.StatusConflict, map[string]string{"error": err.Error()})
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = server.Serve(listener) }()
	g.cleanups = append(g.cleanups, server.Close)
	return nil
}

// serveAgents lets local programs in where TLS would ask for a name or a certificate that they lack.
// Its reports need no token: whoever reaches the socket can read the one beside it.
func (g *Gateway) serveAgents() error {
	server, err := auth.ListenLocal(g.Dir.AgentSocket()) // the claim removes it
	if err != nil {
		return fmt.Errorf("agents' socket: %w", err)
	}
	routes := http.NewServeMux()
	g.mountReports(routes, func(route http.Handler) http.Handler { return route })
	routes.Handle("GET /{$}", g.thread.HTTPHandler(g.credentials))
	go func() { _ = server.Serve(routes) }()
	g.cleanups = append(g.cleanups, server.Close)
	return nil
}

func writeJSON(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value) // fails only if the peer has gone
}
