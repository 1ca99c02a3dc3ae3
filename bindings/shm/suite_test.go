package shm

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, host bindings.Host) wire.StreamEndpoint {
	server := must(Listen(filepath.Join(testenv.StateDir(t), "shm.sock"), host))
	t.Cleanup(func() { _ = server.Close() })
	return server.Endpoint()
}

// rawAgent speaks the handshake by hand.
type rawAgent struct {
	t      *testing.T
	socket *net.UnixConn
}

func dialRaw(t *testing.T, endpoint wire.StreamEndpoint, hello string) rawAgent {
	socket := must(dialSocket(t.Context(), must(url.Parse(endpoint.URL)).Path))
	t.Cleanup(func() { _ = socket.Close() })
	if hello != "" {
		_ = shm.Send(socket, []byte(hello))
	}
	return rawAgent{t, socket}
}

const goodHello = "AWPS\x01\x00\x00\x00" + bindingtest.Token

func (a rawAgent) next() (string, []*os.File) {
	buffer := make([]byte, 1024)
	n, files, err := shm.Receive(a.socket, buffer, 3)
	if err != nil {
		a.t.Fatal(err)
	}
	for _, file := range files {
		a.t.Cleanup(func() { _ = file.Close() })
	}
	return string(buffer[:n]), files
}

func TestSuite(t *testing.T) {
	bindingtest.Run(t, bindingtest.Binding{
		NoStrays:    true,
		Serve:       func(t *testing.T, host bindings.Host, _ int) wire.StreamEndpoint { return serve(t, host) },
		Dial:        Dial,
		Independent: true,
		SendMalformed: func(t *testing.T, endpoint wire.StreamEndpoint) {
			_, files := dialRaw(t, endpoint, goodHello).next()
			must(files[0].WriteAt([]byte{2, 8: 1}, 128)) // a complete record of one byte
			must(files[2].Write([]byte{0}))
		},
	})
}
