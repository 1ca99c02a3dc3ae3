package grpc

import (
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/wire"
)

func serve(t *testing.T, host bindings.Host, options Options) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(host, options)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Close)
	return "grpc://" + listener.Addr().String()
}

// send calls Frames and sends one packet.
func send(t *testing.T, url string, body []byte) *call {
	call, err := startCall(t.Context(), url, framesMethod, bindingtest.Token, nil, 1024)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(call.close)
	if err := call.SendMsg(&packet{body: body}); err != nil {
		t.Fatal(err)
	}
	return call
}

func TestSuite(t *testing.T) {
	bindingtest.Run(t, bindingtest.Binding{
		Serve: func(t *testing.T, host bindings.Host, maxFrameBytes int) wire.StreamEndpoint {
			return wire.StreamEndpoint{Binding: Name, URL: serve(t, host, Options{MaxFrameBytes: maxFrameBytes})}
		},
		Dial:          Dial,
		SendMalformed: func(t *testing.T, endpoint wire.StreamEndpoint) { send(t, endpoint.URL, []byte("no frame")) },
	})
}

func TestStatusNamesTheFault(t *testing.T) {
	url := serve(t, bindingtest.NewHost(), Options{MaxFrameBytes: 1024})
	for _, test := range []struct {
		body []byte
		want *status.Status
	}{
		{[]byte("no frame"), status.New(codes.InvalidArgument, "AWP_MALFORMED")},
		{wire.AppendFrame(nil, &wire.Frame{Seq: 1 << 53}), status.New(codes.InvalidArgument, "AWP_INTEGER_RANGE")},
		{make([]byte, 1025), status.New(codes.ResourceExhausted, bindings.ErrFrameTooLarge.Error())},
	} {
		if err := send(t, url, test.body).RecvMsg(&packet{}); !errors.Is(err, test.want.Err()) {
			t.Errorf("got %v, want %v", err, test.want)
		}
	}
}

func TestCodecSkipsUnknownFieldsAndNoticesTruncation(t *testing.T) {
	message := []byte{0x0a, 2, 'h', 'i', 0x22, 1, 'x', 0x10, 0x81, 0x01, 0x18, 7}
	var p packet
	_ = codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(message)}, &p)
	if string(p.body) != "hi" || p.mark != 129 || p.returned != 7 || p.malformed != nil {
		t.Errorf("got %+v", p)
	}
	for _, length := range []int{1, 3, 6, 9, 11} {
		_ = codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(message[:length])}, &p)
		if !errors.Is(p.malformed, wire.ErrFrameMalformed) {
			t.Errorf("the first %d bytes gave %+v", length, p)
		}
	}
}

func TestControlChecksTheTokenAndCarriesMessages(t *testing.T) {
	url := serve(t, nil, Options{Control: func(call *ControlCall) error {
		if call.Token != "good" {
			return bindings.ErrUnauthorized
		}
		conn, err := call.Accept()
		if err != nil {
			return err
		}
		message, err := conn.Receive()
		return errors.Join(err, conn.Send(append(message, call.Authority...)))
	}})
	if _, err := DialControl(t.Context(), url, "bad", nil); !errors.Is(err, bindings.ErrUnauthorized) {
		t.Errorf("a wrong token gave %v", err)
	}
	conn, err := DialControl(t.Context(), url, "good", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.Send([]byte("grpc://"))
	if answer, err := conn.Receive(); string(answer) != url {
		t.Errorf("got %q, %v", answer, err)
	}
	if _, err := conn.Receive(); err != io.EOF {
		t.Errorf("the end is %v", err)
	}
}
