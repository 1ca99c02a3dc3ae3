package webtransport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, host bindings.Host, options Options) wire.StreamEndpoint {
	server, err := Listen("127.0.0.1:0", host, options)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server.Endpoint()
}

func open(t *testing.T, endpoint wire.StreamEndpoint, header http.Header) (*http.Response, *wt.Session, error) {
	transport := wt.Transport{TLSClientConfig: pinned(nil, endpoint.CertificateHashes)}
	response, session, err := transport.Dial(t.Context(), endpoint.URL, header)
	if err == nil {
		t.Cleanup(func() { _ = session.CloseWithError(0, "") })
	}
	return response, session, err
}

// greeted is a session with nothing of the agent's end behind it.
func greeted(t *testing.T, endpoint wire.StreamEndpoint) *wt.Session {
	_, session, err := open(t, endpoint, nil)
	must(t, err)
	must(t, (&agent{session: session}).greet(context.Background(), bindingtest.Token))
	return session
}

func TestSuite(t *testing.T) {
	bindingtest.Run(t, bindingtest.Binding{
		Serve: func(t *testing.T, host bindings.Host, maxFrameBytes int) wire.StreamEndpoint {
			return serve(t, host, Options{MaxFrameBytes: maxFrameBytes})
		},
		Dial: Dial, Independent: true,
		SendMalformed: func(t *testing.T, endpoint wire.StreamEndpoint) {
			must(t, greeted(t, endpoint).SendDatagram([]byte("no frame")))
		},
	})
}

func TestCloseCodeNamesTheFault(t *testing.T) {
	endpoint := serve(t, bindingtest.NewHost(), Options{})
	beyond, _ := encode(nil, &wire.Frame{Seq: 1 << 53})
	for _, test := range []struct {
		bytes []byte
		want  wt.SessionError
	}{
		{[]byte{9, 0, 0, 0, 'A'}, wt.SessionError{ErrorCode: 1002, Message: "AWP_MALFORMED"}},
		{beyond, wt.SessionError{ErrorCode: 1002, Message: "AWP_INTEGER_RANGE"}},
		{[]byte{255, 255, 255, 255}, wt.SessionError{ErrorCode: 1009}},
	} {
		session := greeted(t, endpoint)
		stream, err := session.OpenUniStream()
		must(t, err)
		_, _ = stream.Write(test.bytes)
		_ = stream.Close()
		_, err = session.AcceptStream(t.Context())
		if got, ok := errors.AsType[*wt.SessionError](err); !ok || got.ErrorCode != test.want.ErrorCode || got.Message != test.want.Message {
			t.Errorf("%x gave %#v, want %#v", test.bytes, err, test.want)
		}
	}
}

func readFrame(t *testing.T, stream io.Reader) (frame wire.Frame) {
	t.Helper()
	message, err := (&inlet{maxBytes: wire.DefaultMaxFrameBytes}).readMessage(stream, nil)
	must(t, err)
	must(t, wire.DecodeFrame(message, &frame))
	return frame
}

func subscribed(t *testing.T) (*wt.Session, *bindingtest.Feed) {
	host := bindingtest.NewHost()
	session := greeted(t, serve(t, host, Options{}))
	return session, (<-host.Attachments).Subscribe(bindings.Channel{ID: 1, Class: wire.LatestWins})
}

func TestSupersededFrameIsAbandonedAndALoneOneIsNot(t *testing.T) {
	session, feed := subscribed(t)
	frame := wire.Frame{ChannelID: 1, Seq: 1, Flags: wire.Keyframe, Payload: make([]byte, 4<<20)} // beyond the stream's window
	feed.Publish(frame)
	first, err := session.AcceptStream(t.Context())
	must(t, err)
	frame.Seq = 2
	feed.Publish(frame)
	second, err := session.AcceptStream(t.Context())
	must(t, err)
	if n, err := io.Copy(io.Discard, first); !errors.Is(err, &wt.StreamError{Remote: true}) || n >= int64(len(frame.Payload)) {
		t.Errorf("the first frame ended after %d bytes with %v", n, err)
	}
	time.Sleep(3 * minPatience)
	if got := readFrame(t, second); got.Seq != 2 || got.Flags&wire.Resync == 0 {
		t.Errorf("got frame %d with flags %04b, want 2 as a resync", got.Seq, got.Flags)
	}
}

func TestSmallFrameIsADatagramAndTheLastIsRepeated(t *testing.T) {
	session, feed := subscribed(t)
	feed.Publish(wire.Frame{ChannelID: 1, Seq: 1})
	stream, err := session.AcceptStream(t.Context())
	must(t, err)
	readFrame(t, stream) // the resync
	_, _ = stream.Write(receipt)
	// A receipt that is overdue still counts, once it is there. A pause of the machine uses up only one nap.
	for range 50 {
		time.Sleep(2 * minPatience / 50)
	}
	feed.Publish(wire.Frame{ChannelID: 1, Seq: 2})
	datagram, err := session.ReceiveDatagram(t.Context())
	must(t, err)
	if first, again := binary.LittleEndian.Uint64(datagram[8:]), readFrame(t, stream).Seq; first != 2 || again != 2 {
		t.Errorf("the datagram holds frame %d and the stream %d", first, again)
	}
}

func TestRefusals(t *testing.T) {
	identity := bindingtest.NewIdentity(t)
	plain := serve(t, bindingtest.NewHost(), Options{AllowOrigin: func(r *http.Request) bool { return r.Header.Get("Origin") == "" }})
	if response, _, err := open(t, plain, http.Header{"Origin": {"http://page.example"}}); err == nil || response.StatusCode != http.StatusForbidden {
		t.Errorf("a foreign page got %v", err)
	}
	mutual := serve(t, bindingtest.NewHost(), Options{ClientCAs: identity.Pool})
	unknown, inURL := plain, plain
	unknown.CertificateHashes, inURL.URL = mutual.CertificateHashes, plain.URL+"?token="+bindingtest.Token
	for name, test := range map[string]struct {
		endpoint wire.StreamEndpoint
		tls      *tls.Config
		admitted bool
	}{
		"another certificate":    {unknown, nil, false},
		"a token in the URL":     {inURL, nil, false},
		"no client certificate":  {mutual, nil, false},
		"the client certificate": {mutual, &tls.Config{Certificates: []tls.Certificate{identity.Certificate}}, true},
	} {
		conn, err := Dial(t.Context(), test.endpoint, bindings.DialOptions{SessionToken: bindingtest.Token, TLS: test.tls})
		if (err == nil) != test.admitted {
			t.Errorf("%s gave %v", name, err)
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}

func TestStrangersMakeRoomForAnAgent(t *testing.T) {
	endpoint := serve(t, bindingtest.NewHost(), Options{})
	agent := greeted(t, endpoint)
	_, first, err := open(t, endpoint, nil)
	must(t, err)
	for range maxStrangers {
		_, _, _ = open(t, endpoint, nil)
	}
	bindingtest.Await(t, "the oldest stranger to be dropped", first.Context().Done())
	must(t, agent.Context().Err())
	greeted(t, endpoint)
}

func TestUnfinishedHandshakesAreBounded(t *testing.T) {
	server, err := Listen("127.0.0.1:0", bindingtest.NewHost(), Options{})
	must(t, err)
	defer server.Close()
	ctx, end := context.WithCancel(t.Context())
	for range maxHandshakes - 1 {
		_, err := server.beginHandshake(ctx, nil)
		must(t, err)
	}
	greeted(t, server.Endpoint()) // takes the last place, and gives it back
	_, err = server.beginHandshake(ctx, nil)
	must(t, err)
	if _, _, err := open(t, server.Endpoint(), nil); !errors.Is(err, &quic.TransportError{Remote: true, ErrorCode: quic.ConnectionRefused}) {
		t.Errorf("a handshake beyond the limit gave %v", err)
	}
	end()
	bindingtest.Eventually(t, "failed handshakes to make room", func() bool { return server.handshakes.Load() == 0 })
}

func TestCertificatesRotateWithinABrowsersRules(t *testing.T) {
	var c certificates
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	announced := map[string]time.Time{}
	for now := start; now.Before(start.AddDate(0, 1, 0)); now = now.Add(6 * time.Hour) {
		hashes := c.hashes(now)
		pair, _ := c.at(now)
		leaf, err := x509.ParseCertificate(pair[0].Certificate[0])
		must(t, err)
		if leaf.NotAfter.Sub(leaf.NotBefore) > 14*24*time.Hour || now.Sub(leaf.NotBefore) < clockSlack || leaf.NotAfter.Sub(now) < clockSlack {
			t.Fatalf("at %v the certificate runs from %v to %v", now, leaf.NotBefore, leaf.NotAfter)
		}
		for _, hash := range hashes {
			if announced[hash].IsZero() {
				announced[hash] = now
			}
		}
		if since := announced[digest(leaf.Raw)]; since != start && now.Sub(since) < certificateTerm {
			t.Fatalf("at %v the certificate had been announced only since %v", now, since)
		}
	}
	if len(announced) < 7 {
		t.Errorf("a month had %d certificates", len(announced))
	}
}

func TestHeaderStandsInForTheGreeting(t *testing.T) {
	host := bindingtest.NewHost()
	endpoint := serve(t, host, Options{})
	_, refused, err := open(t, endpoint, http.Header{"Authorization": {"Bearer wrong"}})
	must(t, err)
	if err := (&agent{session: refused}).greet(t.Context(), "wrong"); !errors.Is(err, bindings.ErrUnauthorized) || len(host.Attachments) > 0 {
		t.Fatalf("a wrong token gives %v", err)
	}
	_, session, err := open(t, endpoint, http.Header{"Authorization": {"Bearer " + bindingtest.Token}})
	must(t, err)
	channel := bindings.Channel{ID: 1, Name: "joints", Class: wire.LatestWins}
	bindingtest.Await(t, "the attachment", host.Attachments).Subscribe(channel).Publish(wire.Frame{ChannelID: 1, Seq: 1})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err = session.AcceptStream(ctx) // a resync frame is never a datagram
	must(t, err)
}

func TestAgentMayGreetAfterSendingTheHeader(t *testing.T) {
	host := bindingtest.NewHost()
	_, session, err := open(t, serve(t, host, Options{}), http.Header{"Authorization": {"Bearer " + bindingtest.Token}})
	must(t, err)
	must(t, (&agent{session: session}).greet(t.Context(), bindingtest.Token))
	attachment := bindingtest.Await(t, "the attachment", host.Attachments)
	stream, err := session.OpenStream()
	must(t, err)
	frame := wire.AppendFrame(nil, &wire.Frame{ChannelID: 1, Seq: 1})
	_, err = stream.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	must(t, err)
	_, err = io.ReadFull(stream, make([]byte, len(receipt)))
	must(t, errors.Join(err, attachment.Cause()))
}
