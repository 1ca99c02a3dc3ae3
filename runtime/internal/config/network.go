package config

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

var bindingNames = []string{"shm", "webtransport", "webrtc", "grpc", "ws"}

// frameHeadroom is ample for a frame's header and extensions.
const frameHeadroom = 4096

// plainFrameBytes is ample for a frame that is no camera's or sensor's.
const plainFrameBytes = 256 << 10

func (l *loader) network(t *table, robot *Robot) Network {
	n := Network{
		Listen:         t.text("listen", "127.0.0.1:8710"),
		CertFile:       l.readableFile(t, "cert_file"),
		KeyFile:        l.readableFile(t, "key_file"),
		ClientCAFile:   l.readableFile(t, "client_ca_file"),
		AllowedOrigins: t.texts("allowed_origins", nil),
		AgentGroup:     t.text("agent_group", ""),
	}
	if err := n.CheckListen(); err != nil {
		t.fail("listen", "%v", err)
	}
	switch {
	case n.CertFile != "" && n.KeyFile != "":
		if _, err := tls.LoadX509KeyPair(n.CertFile, n.KeyFile); err != nil && !os.IsNotExist(err) {
			t.fail("cert_file", "%v", err)
		}
	case n.CertFile != "" || n.KeyFile != "" || n.ClientCAFile != "":
		t.fail("cert_file", "TLS needs both cert_file and key_file")
	}
	for _, origin := range n.AllowedOrigins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || u.Scheme+"://"+u.Host != origin {
			t.fail("allowed_origins", `%q is not an origin such as "https://example.org:8443"`, origin)
		}
	}
	n.Bindings = readBindings(t, robot)
	return n
}

func (l *loader) readableFile(t *table, key string) string {
	path := l.path(t.text(key, ""))
	if _, err := os.Stat(path); path != "" && err != nil {
		t.fail(key, "%v", err)
	}
	return path
}

// CheckListen refuses an address that would carry tokens and commands off this machine
// in the clear. Call it again after changing Listen.
func (n *Network) CheckListen() error {
	host, port, err := net.SplitHostPort(n.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf(`%q is not an address such as "127.0.0.1:8710"`, n.Listen)
	}
	address, _ := netip.ParseAddr(host)
	if host != "localhost" && !address.IsLoopback() && n.CertFile == "" {
		return fmt.Errorf("%q is open to other machines, which needs TLS: set cert_file and key_file in [network]", n.Listen)
	}
	return nil
}

func readBindings(t *table, robot *Robot) []Binding {
	frameBytes := plainFrameBytes
	for _, camera := range robot.Cameras {
		frameBytes = max(frameBytes, max(camera.Info.MaxBytes, 3*camera.Device.Width*camera.Device.Height)+frameHeadroom)
	}
	for _, sensor := range robot.Sensors {
		frameBytes = max(frameBytes, sensor.Device.Bytes()+frameHeadroom)
	}
	var bindings []Binding
	names, each := t.texts("bindings", bindingNames), t.table("binding")
	for _, name := range names {
		if !slices.Contains(bindingNames, name) {
			t.fail("bindings", "%q is not one of %s", name, strings.Join(bindingNames, ", "))
		}
		options := each.table(name)
		binding := Binding{
			Name:          name,
			Channels:      readChannels(options, robot),
			MaxFrameBytes: options.whole("max_frame_bytes", max(frameBytes, 16<<20), 1024, 1<<30),
		}
		binding.FitsEveryFrame = binding.MaxFrameBytes >= frameBytes
		bindings = append(bindings, binding)
	}
	return bindings
}

func readChannels(t *table, robot *Robot) []string {
	known := append([]string{"awp.tf"}, armChannels...)
	for _, arm := range robot.Arms[min(1, len(robot.Arms)):] {
		for _, name := range armChannels {
			known = append(known, name+"."+arm.Device.ID)
		}
	}
	for _, camera := range robot.Cameras {
		known = append(known, camera.Device.ID, camera.Device.ID+"_jpeg")
	}
	for _, sensor := range robot.Sensors {
		known = append(known, sensor.Device.ID)
	}
	channels := t.texts("channels", nil)
	for _, name := range without(channels, known) {
		t.fail("channels", "%q is not one of %s", name, strings.Join(known, ", "))
	}
	if channels != nil && len(channels) == 0 {
		t.fail("channels", "is empty: leave it out to carry every channel")
	}
	return channels
}
