package gateway

import (
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/wire"
)

func TestEndpointsAreNamedAsThePeerDialled(t *testing.T) {
	for peer, want := range map[control.Peer]string{
		{Local: true}:                     "unix:///s https://localhost:8710/t wss://localhost:8710/rtc grpcs://localhost:8710 wss://localhost:8710/stream",
		{Local: true, Host: "[::1]:9000"}: "unix:///s https://[::1]:8710/t wss://[::1]:9000/rtc grpcs://[::1]:9000 wss://[::1]:9000/stream",
		{Host: "robot:9000"}:              "https://robot:8710/t wss://robot:9000/rtc grpcs://robot:9000 wss://robot:9000/stream",
		{Host: "robot"}:                   "https://robot:8710/t wss://robot:8710/rtc grpcs://robot:8710 wss://robot:8710/stream",
	} {
		var got []string
		for _, endpoint := range reachableFrom(peer, []wire.StreamEndpoint{
			{Binding: "shm", URL: "unix:///s"},
			{Binding: "webtransport", URL: "https://localhost:8710/t"},
			{Binding: "webrtc", Signaling: "wss://localhost:8710/rtc"},
			{Binding: "grpc", URL: "grpcs://localhost:8710"},
			{Binding: "ws", URL: "wss://localhost:8710/stream"},
		}) {
			got = append(got, endpoint.URL+endpoint.Signaling)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v is told %v, want %s", peer, got, want)
		}
	}
}
