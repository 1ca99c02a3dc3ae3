package wslink

import (
	"bufio"
	"errors"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bearer"
	"github.com/awp-edge/awp-edge/internal/wsframe"
)

// Accept checks a request's handshake and then its session token, since attaching moves the
// session's channels (AWP-TRN-012). It returns nil if it has refused the request.
func Accept(w http.ResponseWriter, r *http.Request, host bindings.Host, binding string,
	onPong func(payload []byte), intercept wsframe.Intercept,
) (*websocket.Conn, bindings.Attachment) {
	if bearer.RefuseInURL(w, r) {
		return nil, nil
	}
	g := &gate{ResponseWriter: w, attach: func() (bindings.Attachment, error) { return host.Attach(binding, bearer.Token(r)) }}
	conn, err := wsframe.Accept(g, r, onPong, intercept)
	switch {
	case err == nil:
		return conn, g.attachment
	case g.attachment != nil:
		g.attachment.Close(err)
	case errors.Is(g.refusal, bindings.ErrUnauthorized):
		bearer.Refuse(w, g.refusal.Error())
	case g.refusal != nil:
		http.Error(w, g.refusal.Error(), http.StatusServiceUnavailable)
	}
	return nil, nil
}

// gate attaches when the library has found the handshake good and is about to say so.
// After a refusal it lets nothing of the library's through.
type gate struct {
	http.ResponseWriter
	attach     func() (bindings.Attachment, error)
	attachment bindings.Attachment
	refusal    error
}

func (g *gate) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		g.attachment, g.refusal = g.attach()
	}
	if g.refusal != nil {
		clear(g.Header())
		return
	}
	g.ResponseWriter.WriteHeader(status)
}

func (g *gate) Write(body []byte) (int, error) {
	if g.refusal != nil {
		return 0, g.refusal
	}
	return g.ResponseWriter.Write(body)
}

func (g *gate) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if g.refusal != nil {
		return nil, nil, g.refusal
	}
	return http.NewResponseController(g.ResponseWriter).Hijack()
}
