package servo

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/shm"
)

const (
	greetWithin  = 30 * time.Second
	answerWithin = 5 * time.Second
)

// child is one servo process, as its gateway holds it.
type child struct {
	cmd      *exec.Cmd
	conn     *net.UnixConn
	info     shared.Process
	dynamics []hal.Dynamics
	// reaped is closed once the process has gone, and with it its hold on the device.
	reaped  chan struct{}
	message [shared.MaxMessageBytes]byte
}

// spawn starts a servo with the files from LinkFD on, and returns once its loop runs.
// After an error the process has been reaped.
func spawn(ctx context.Context, spec *shared.LaunchSpec, files ...*os.File) (*child, error) {
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(spec); err != nil {
		return nil, err
	}
	conn, far, err := shm.SocketPair()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: role.Command(shared.Role, spec.Arm.Device.ID), conn: conn, reaped: make(chan struct{})}
	c.cmd.Stdin = &input
	c.cmd.ExtraFiles = append([]*os.File{far}, files...)
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = c.cmd.Start()
	_ = far.Close()
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait()
		close(c.reaped)
	}()
	if err := c.awaitGreeting(ctx); err != nil {
		c.kill()
		return nil, errors.Join(err, ctx.Err())
	}
	return c, nil
}

func (c *child) awaitGreeting(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })()
	message, err := c.receive(greetWithin)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the driver did not open within %v, or an older servo still holds the arm", greetWithin)
	} else if err != nil {
		c.kill()
		return fmt.Errorf("the servo ended while starting (%v)", c.cmd.ProcessState)
	}
	var g shared.Greeting
	if err := json.Unmarshal(message, &g); err != nil {
		return err
	}
	if g.Error != "" {
		return errors.New(g.Error)
	}
	c.info, c.dynamics = g.Process, g.Dynamics
	return nil
}

// receive waits in slices, so that time for which this process was frozen counts as one of them.
func (c *child) receive(patience time.Duration) (message []byte, err error) {
	const slices = 10
	for range slices {
		_ = c.conn.SetReadDeadline(time.Now().Add(patience / slices))
		var n int
		if n, _, err = shm.Receive(c.conn, c.message[:], 0); !errors.Is(err, os.ErrDeadlineExceeded) {
			return c.message[:n], err
		}
	}
	return nil, err
}

// ask returns the helper's refusal, if any. A servo that does not answer is killed,
// and that is no error: its successor is told of every port.
func (c *child) ask(request byte, id uint32, source uint64, files ...*os.File) error {
	message := shared.AppendWords(binary.LittleEndian.AppendUint32([]byte{request}, id), source)
	if err := shm.Send(c.conn, message, files...); err != nil {
		if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) {
			return nil
		}
		return err
	}
	answer, err := c.receive(answerWithin)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.cmd.Process.Kill()
	} else if len(answer) > 1 {
		return errors.New(string(answer[1:]))
	}
	return nil
}

// kill returns once the process has been reaped, and is the end of every child.
func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	<-c.reaped
	_ = c.conn.Close()
}
