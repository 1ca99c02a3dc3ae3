package webtransport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// certificateTerm and twice clockSlack stay within the two weeks that browsers allow.
	certificateTerm = 5 * 24 * time.Hour
	clockSlack      = 24 * time.Hour
)

// certificates holds one for the wall clock's present term and one for the next. Going
// by the term's number lets it follow a clock that is set after the runtime has started.
type certificates struct {
	mu     sync.Mutex
	byTerm map[int64]*tls.Certificate
}

func (c *certificates) at(now time.Time) (pair [2]*tls.Certificate, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	term := now.Unix() / int64(certificateTerm.Seconds())
	pair = [2]*tls.Certificate{c.byTerm[term], c.byTerm[term+1]}
	for i := range pair {
		if pair[i] == nil {
			if pair[i], err = issue(term + int64(i)); err != nil {
				return pair, err
			}
		}
	}
	c.byTerm = map[int64]*tls.Certificate{term: pair[0], term + 1: pair[1]}
	return pair, nil
}

func (c *certificates) present(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := c.at(time.Now())
	return pair[0], err
}

// hashes is empty if no certificate could be made, which the handshake then reports.
func (c *certificates) hashes(now time.Time) []string {
	pair, err := c.at(now)
	if err != nil {
		return nil
	}
	return []string{digest(pair[0].Certificate[0]), digest(pair[1].Certificate[0])}
}

func issue(term int64) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	start := time.Unix(term*int64(certificateTerm.Seconds()), 0)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "awp-edge"}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: start.Add(-clockSlack), NotAfter: start.Add(certificateTerm + clockSlack),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}, err
}

func digest(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// pinned trusts the hashes, if there are any, in place of the settings' authorities.
func pinned(settings *tls.Config, hashes []string) *tls.Config {
	if settings = settings.Clone(); settings == nil {
		settings = &tls.Config{}
	}
	settings.NextProtos = nil
	if len(hashes) == 0 {
		return settings
	}
	settings.InsecureSkipVerify, settings.VerifyPeerCertificate = true, nil
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		shown := digest(state.PeerCertificates[0].Raw)
		if !slices.ContainsFunc(hashes, func(hash string) bool { return strings.EqualFold(hash, shown) }) {
			return errors.New("the certificate is none of those that the world announced")
		}
		return nil
	}
	return settings
}
