package bench

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

// Each library alone answers from the goroutine that read the request. It has the binding's
// windows and buffers, and the asking side reads into one buffer that it reuses.

// answerRequests answers until the connection fails.
func answerRequests(read func() ([]byte, error), write func(request) error) {
	for {
		message, err := read()
		r := decodeRequest(message)
		for i := 0; i < r.count && err == nil; i++ {
			err = write(r)
		}
		if err != nil {
			return
		}
	}
}

// asking makes an exchange. Read fills a buffer of the answer's size.
func asking(write func([]byte) error, read func(r request, into []byte) error) exchange {
	message, buffer := []byte(nil), make([]byte, largestAnswerBytes)
	return func(r request) error {
		message = r.encode(message)
		err := write(message)
		for i := 0; i < r.count && err == nil; i++ {
			err = read(r, buffer[:r.size])
		}
		return err
	}
}

// forever spares a call the cost of watching a context.
var forever = context.Background()

func readWebSocket(conn *websocket.Conn, into []byte) error {
	_, message, err := conn.Reader(forever)
	if err == nil {
		_, err = io.ReadFull(message, into)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, message) // the library must see the end
	}
	return err
}

func serveBareWS(string) (string, error) {
	return serveWebSocket(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			message := make([]byte, requestBytes)
			answerRequests(func() ([]byte, error) { return message, readWebSocket(conn, message) },
				func(r request) error { return conn.Write(forever, websocket.MessageBinary, r.payload()) })
		}
	}))
}

func dialBareWS(ctx context.Context, url string) (exchange, error) {
	conn, _, err := websocket.Dial(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return asking(func(message []byte) error { return conn.Write(forever, websocket.MessageBinary, message) },
		func(_ request, into []byte) error { return readWebSocket(conn, into) }), nil
}

func bareQUICConfig() *quic.Config {
	return &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, KeepAlivePeriod: 2 * time.Second,
		InitialStreamReceiveWindow: 2 << 20, InitialConnectionReceiveWindow: 16 << 20,
	}
}

func (r request) fitsDatagram() bool { return r.count == 1 && r.size <= 1000 }

func serveBareWebTransport(string) (string, error) {
	public, key, _ := ed25519.GenerateKey(nil) // cannot fail
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	if err != nil {
		return "", err
	}
	socket, err := net.ListenPacket("udp", anyLoopbackPort)
	if err != nil {
		return "", err
	}
	settings := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server := &wt.Server{H3: &http3.Server{TLSConfig: http3.ConfigureTLSConfig(settings), QUICConfig: bareQUICConfig()}}
	server.H3.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session, err := server.Upgrade(w, r)
		if err != nil {
			return
		}
		stream, err := session.AcceptStream(forever)
		if err != nil {
			return
		}
		answerRequests(func() ([]byte, error) { return session.ReceiveDatagram(forever) }, func(r request) error {
			if r.fitsDatagram() {
				return session.SendDatagram(r.payload())
			}
			_, err := stream.Write(r.payload())
			return err
		})
	})
	go func() { _ = server.Serve(socket) }()
	return "https://" + socket.LocalAddr().String(), nil
}

func dialBareWebTransport(ctx context.Context, url string) (exchange, error) {
	// The peer is this process's own child, and the bytes mean nothing.
	transport := wt.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, QUICConfig: bareQUICConfig()}
	_, session, err := transport.Dial(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = session.CloseWithError(0, "") })
	stream, err := session.OpenStream()
	if err == nil {
		_, err = stream.Write([]byte{0}) // shows the peer the stream
	}
	return asking(session.SendDatagram, func(r request, into []byte) (err error) {
		if r.fitsDatagram() {
			_, err = session.ReceiveDatagram(forever)
		} else {
			_, err = io.ReadFull(stream, into)
		}
		return err
	}), err
}

const grpcWindowBytes, grpcBufferBytes = 4 << 20, 64 << 10

// rawCodec sends a byte slice without copying, and copies a received one once.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, into any) error {
	data.CopyTo(into.([]byte))
	return nil
}

func serveBareGRPC(string) (string, error) {
	return serveTCP(grpc.NewServer(
		grpc.ForceServerCodecV2(rawCodec{}), grpc.StaticStreamWindowSize(grpcWindowBytes), grpc.StaticConnWindowSize(grpcWindowBytes),
		grpc.ReadBufferSize(grpcBufferBytes), grpc.WriteBufferSize(grpcBufferBytes),
		grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
			message := make([]byte, requestBytes)
			answerRequests(func() ([]byte, error) { return message, call.RecvMsg(message) }, func(r request) error { return call.SendMsg(r.payload()) })
			return nil
		})).Serve)
}

func dialBareGRPC(ctx context.Context, address string) (exchange, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(grpcWindowBytes), grpc.WithStaticConnWindowSize(grpcWindowBytes), grpc.WithDisableRetry(),
		grpc.WithReadBufferSize(grpcBufferBytes), grpc.WithWriteBufferSize(grpcBufferBytes))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	call, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/bare/Echo",
		grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(largestAnswerBytes))
	return asking(func(message []byte) error { return call.SendMsg(message) }, func(_ request, into []byte) error { return call.RecvMsg(into) }), err
}
