package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"sync"
	"syscall"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// conn is the agent end.
type conn struct {
	socket   *net.UnixConn
	originNS int64 // fixed before Dial returns
	ready    chan struct{}
	done     chan struct{}
	err      error // set before done is closed

	mu        sync.Mutex
	receivers map[uint16]*receiver
	senders   map[uint16]*sender
	ids       map[string]uint16 // of each observation channel's latest subscription
}

// Dial is the binding's bindings.Dialer. Its Conn also has a method ClockOriginNS() int64:
// the CLOCK_MONOTONIC time at which the session clock reads zero.
// Payloads borrowed from it stay mapped until released, even after Close.
func Dial(ctx context.Context, endpoint wire.StreamEndpoint, options bindings.DialOptions) (bindings.Conn, error) {
	address, err := url.Parse(endpoint.URL)
	if err != nil || address.Scheme != "unix" || address.Host != "" || address.Path == "" {
		return nil, fmt.Errorf("the shm endpoint %q is not unix:// and an absolute path", endpoint.URL)
	}
	socket, err := dialSocket(ctx, address.Path)
	if err != nil {
		return nil, fmt.Errorf("connect to %s, which needs the world's machine and access to that directory: %w", address.Path, err)
	}
	c := &conn{
		socket: socket, ready: make(chan struct{}), done: make(chan struct{}),
		receivers: map[uint16]*receiver{}, senders: map[uint16]*sender{}, ids: map[string]uint16{},
	}
	// If this fails the world has hung up, and the reading below says why.
	_ = shm.Send(socket, encodeHello(options.SessionToken))
	go c.listen()
	select {
	case <-c.ready:
		return c, nil
	case <-c.done:
		err = c.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	_ = c.Close()
	return nil, err
}

func (c *conn) listen() {
	var err error
	for buffer := make([]byte, maxMessageBytes); err == nil; {
		err = c.readMessage(buffer)
	}
	c.err = bindings.ErrClosed
	if err != io.EOF && !errors.Is(err, net.ErrClosed) {
		c.err = fmt.Errorf("%w: %w", bindings.ErrClosed, err)
	}
	_ = c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.done)
	// A killed gateway marks no port, and the servo may keep its doorbells open.
	for _, r := range c.receivers {
		r.end()
	}
}

func (c *conn) readMessage(buffer []byte) error {
	n, files, err := shm.Receive(c.socket, buffer, filesPerChannel)
	if errors.Is(err, syscall.ECONNRESET) {
		return nil // reported once, and ahead of the world's last message, if it left ours unread
	}
	if err != nil {
		return err
	}
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	m, err := decodeMessage(buffer[:n])
	if err != nil {
		return err
	}
	if err = c.handle(m, files); err == nil && m.kind <= commandChannel && m.code == wantsReceipt {
		_ = shm.Send(c.socket, []byte(receipt)) // if the world has hung up, the next read says why
	}
	return err
}

func (c *conn) handle(m message, files []*os.File) (err error) {
	if (m.kind == observationChannel || m.kind == commandChannel) && len(files) != filesPerChannel {
		return fmt.Errorf("channel %s came with %d descriptors, not %d", m.text, len(files), filesPerChannel)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.kind == observationChannel:
		c.supersede(m.text, m.channelID)
		return c.receiver(m.channelID).arrive(m, files)
	case m.kind == commandChannel && c.senders[m.channelID] == nil:
		s, err := openSender(c, m, files)
		if err == nil {
			c.senders[m.channelID] = s
		}
		return err
	case m.kind == ready && !isClosed(c.ready):
		c.originNS = m.originNS
		close(c.ready)
	case m.kind == failure && m.channelID != 0:
		c.receiver(m.channelID).refuse(fmt.Errorf("channel %d is refused: %w", m.channelID, m.err()))
	case m.kind == failure:
		return m.err()
	}
	return nil
}

// supersede unmaps what is left of a channel's earlier subscription. It needs c.mu.
func (c *conn) supersede(name string, id uint16) {
	if old, known := c.ids[name]; known && old != id && c.receivers[old] != nil {
		c.receivers[old].close()
		delete(c.receivers, old)
	}
	c.ids[name] = id
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// receiver needs c.mu.
func (c *conn) receiver(id uint16) *receiver {
	if c.receivers[id] == nil {
		c.receivers[id] = &receiver{conn: c, id: id, changed: make(chan struct{}, 1)}
	}
	return c.receivers[id]
}

func (c *conn) Receiver(_ context.Context, channel bindings.Channel) (bindings.Receiver, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.receiver(channel.ID), nil
}

func (c *conn) Sender(_ context.Context, channel bindings.Channel) (bindings.Sender, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.senders[channel.ID]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("the session has no command channel %d (%s) on shm", channel.ID, channel.Name)
}

func (c *conn) ClockOriginNS() int64 { return c.originNS }

func (c *conn) Done() <-chan struct{} { return c.done }

func (c *conn) Err() error {
	if isClosed(c.done) {
		return c.err
	}
	return nil
}

func (c *conn) Close() error {
	_ = c.socket.Close()
	<-c.done
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.receivers {
		r.close()
	}
	for _, s := range c.senders {
		s.close()
	}
	return nil
}
