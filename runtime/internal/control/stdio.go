package control

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

const minDrainPoll, maxDrainPoll = 50 * time.Microsecond, 5 * time.Millisecond

// unreadRequests has the ioctl that counts what was written and not yet read, by kind of file.
var unreadRequests = map[uint32]uint{unix.S_IFIFO: unix.TIOCINQ, unix.S_IFSOCK: unix.SIOCOUTQ}

// ServeStdio is Serve for the agent that started this process, with one message on each line.
// Owning the process stands in for a token.
func (t *Thread) ServeStdio(in io.ReadCloser, out io.WriteCloser) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, t.options.MaxMessageBytes+len("\r\n"))
	transport := &stdio{in: in, out: out, lines: lines, maxBytes: t.options.MaxMessageBytes, closed: make(chan struct{})}
	return t.Serve(transport, Peer{Role: auth.Agent, Address: "stdio", Local: true})
}

type stdio struct {
	in       io.Closer
	out      io.WriteCloser
	lines    *bufio.Scanner
	maxBytes int
	line     []byte
	closed   chan struct{}
}

func (s *stdio) Receive() ([]byte, error) {
	for s.lines.Scan() {
		if line := bytes.TrimSpace(bytes.TrimPrefix(s.lines.Bytes(), []byte("\ufeff"))); len(line) > 0 {
			return line, nil
		}
	}
	if errors.Is(s.lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("a line of standard input is longer than %d bytes", s.maxBytes)
	}
	return nil, cmp.Or(s.lines.Err(), io.EOF)
}

// Send relies on JSON having line breaks only between tokens, where a space means the same.
func (s *stdio) Send(message []byte) error {
	s.line = append(s.line[:0], message...)
	if bytes.IndexByte(s.line, '\n') >= 0 {
		s.line = bytes.ReplaceAll(s.line, []byte("\n"), []byte(" "))
	}
	s.line = append(s.line, '\n')
	_, err := s.out.Write(s.line)
	return err
}

// Pace returns a mark once standard output is empty. The kernel has no event for that, so it is polled.
func (s *stdio) Pace(returned func(mark uint64)) func(uint64) error {
	newest := make(chan uint64, 1)
	go func() {
		for {
			select {
			case mark := <-newest:
				for pause := minDrainPoll; holdsUnread(s.out); pause = min(2*pause, maxDrainPoll) {
					time.Sleep(pause)
				}
				returned(mark)
			case <-s.closed:
				return
			}
		}
	}()
	return func(mark uint64) error {
		select {
		case <-newest:
		default:
		}
		newest <- mark
		return nil
	}
}

// holdsUnread is false for what is closed, and for what is neither a pipe nor a socket.
func holdsUnread(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return false
	}
	unread := 0
	_ = raw.Control(func(fd uintptr) {
		var stat unix.Stat_t
		_ = unix.Fstat(int(fd), &stat)
		if request, ok := unreadRequests[stat.Mode&unix.S_IFMT]; ok {
			unread, _ = unix.IoctlGetInt(int(fd), request)
		}
	})
	return unread > 0
}

func (s *stdio) Close() error {
	close(s.closed)
	return errors.Join(s.in.Close(), s.out.Close())
}
