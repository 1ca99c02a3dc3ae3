package network_test

import (
	"maps"
	"net"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/bindings/webtransport"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var independentBindings = map[string]bindingtest.Binding{
	shm.Name: {Dial: shm.Dial, Serve: func(t *testing.T, host bindings.Host, _ int) wire.StreamEndpoint {
		server := rig.Must(shm.Listen(filepath.Join(testenv.StateDir(t), "shm.sock"), host))(t)
		t.Cleanup(func() { _ = server.Close() })
		return server.Endpoint()
	}},
	webtransport.Name: {Dial: webtransport.Dial, Serve: func(t *testing.T, host bindings.Host, _ int) wire.StreamEndpoint {
		server := rig.Must(webtransport.Listen("127.0.0.1:0", host, webtransport.Options{}))(t)
		t.Cleanup(func() { _ = server.Close() })
		return server.Endpoint()
	}},
	webrtc.Name: {Dial: webrtc.Dial, Serve: func(t *testing.T, host bindings.Host, _ int) wire.StreamEndpoint {
		server := rig.Must(webrtc.Listen(&net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}, host, 0))(t)
		signaling := httptest.NewServer(server)
		t.Cleanup(func() { signaling.Close(); _ = server.Close() })
		return wire.StreamEndpoint{Signaling: "ws" + strings.TrimPrefix(signaling.URL, "http")}
	}},
}

func TestChannelsStalledForThirtySecondsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	together(t, slices.Collect(maps.Keys(independentBindings)), func(t *testing.T, name string) {
		bindingtest.Stall(t, independentBindings[name], 30*time.Second)
	})
}
