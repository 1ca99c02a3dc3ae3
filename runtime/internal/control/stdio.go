package control

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

// ServeStdio is Serve for the agent that started this process, with one message on each line.
// Owning the process stands in for a token.
func (t *Thread) ServeStdio(in io.ReadCloser, out io.WriteCloser) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, t.options.MaxMessageBytes+len("\r\n"))
	transport := &stdio{in: in, out: out, lines: lines, maxBytes: t.options.MaxMessageBytes}
	return t.Serve(transport, Peer{Role: auth.Agent, Address: "stdio", Local: true})
}

type stdio struct {
	in       io.Closer
	out      io.WriteCloser
	lines    *bufio.Scanner
	maxBytes int
	line     []byte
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

func (s *stdio) Close() error { return errors.Join(s.in.Close(), s.out.Close()) }
