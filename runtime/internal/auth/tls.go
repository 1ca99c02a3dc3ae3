package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

// TLSConfig loads the network's certificates. It returns nil for plaintext, which it
// allows on a loopback address alone.
func TLSConfig(network config.Network) (*tls.Config, error) {
	host, _, err := net.SplitHostPort(network.Listen)
	if err != nil {
		return nil, fmt.Errorf("the listen address must be HOST:PORT: %w", err)
	}
	if network.CertFile == "" && network.KeyFile == "" {
		if network.ClientCAFile != "" {
			return nil, errors.New("mutual TLS needs the runtime's own certificate: set network.cert_file and network.key_file")
		}
		if !isLoopback(host) {
			return nil, fmt.Errorf("%s is reachable from other machines, which needs TLS: set network.cert_file and network.key_file, or listen on 127.0.0.1", network.Listen)
		}
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(network.CertFile, network.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("load the certificate %q and its key %q: %w", network.CertFile, network.KeyFile, err)
	}
	settings := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if network.ClientCAFile == "" {
		return settings, nil
	}
	authorities, err := os.ReadFile(network.ClientCAFile)
	if err != nil {
		return nil, fmt.Errorf("load the clients' authority: %w", err)
	}
	settings.ClientAuth, settings.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !settings.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", network.ClientCAFile)
	}
	return settings, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
