// Package sdnotify speaks systemd's notification protocol. Outside a service it does nothing.
package sdnotify

import (
	"context"
	"net"
	"os"
	"strconv"
	"time"
)

// feedsPerPeriod leaves room for a late feed or two.
const feedsPerPeriod = 4

// Send tells the service manager of a state, such as "READY=1".
func Send(state string) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, err = conn.Write([]byte(state))
	return err
}

// FeedWatchdog feeds this process's watchdog, if it has one, whenever alive says so and until ctx ends.
func FeedWatchdog(ctx context.Context, alive func() bool) {
	periodUS, _ := strconv.Atoi(os.Getenv("WATCHDOG_USEC"))
	if watched := os.Getenv("WATCHDOG_PID"); periodUS <= 0 || watched != "" && watched != strconv.Itoa(os.Getpid()) {
		return
	}
	for ctx.Err() == nil {
		if alive() {
			_ = Send("WATCHDOG=1") // a manager that hears nothing restarts us, and logs why
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(periodUS) * time.Microsecond / feedsPerPeriod):
		}
	}
}
