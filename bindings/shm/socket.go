package shm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	network         = "unixpacket"
	maxAddressBytes = len(unix.RawSockaddrUnix{}.Path) - 1
)

// withAddress calls use with a name for path that fits a socket address.
func withAddress(path string, use func(address string) error) error {
	if len(path) <= maxAddressBytes {
		return use(path)
	}
	dir, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	address := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	if len(address) > maxAddressBytes {
		return errors.New("the socket's file name is too long: keep it under 80 bytes")
	}
	return use(address)
}

func dialSocket(ctx context.Context, path string) (socket *net.UnixConn, err error) {
	err = withAddress(path, func(address string) error {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		socket, _ = conn.(*net.UnixConn)
		return err
	})
	return socket, err
}

// listenSocket replaces a socket that a killed process left, and nothing else.
func listenSocket(path string) (listener *net.UnixListener, err error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if live, err := dialSocket(context.Background(), path); err == nil {
			_ = live.Close()
		} else if errors.Is(err, unix.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
	err = withAddress(path, func(address string) (err error) {
		listener, err = net.ListenUnix(network, &net.UnixAddr{Name: address})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the address may name a descriptor that is closed by now
	if err := os.Chmod(path, 0o666); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}
