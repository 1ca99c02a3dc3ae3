package control

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

// BenchmarkRoundTrip echoes 100 bytes every 500 µs, for a client at real-time priority, beside
// what other peers may do. Run it with -cpu 6, since the thread wants a P to spare.
func BenchmarkRoundTrip(b *testing.B) {
	for _, load := range []struct {
		name  string
		start func(*fixture)
	}{
		{"idle", func(*fixture) {}},
		{"flood", func(f *fixture) {
			for range 8 {
				go flood(f.dialRaw(nil, false), clientFrame(0x81, "noise"))
			}
		}},
		{"storm", func(f *fixture) {
			go func() {
				for conn, _, err := f.tryDial("observer"); err == nil; conn, _, err = f.tryDial("observer") {
					_ = conn.CloseNow()
				}
			}()
		}},
		{"inline", func(f *fixture) { go streamPictures(f) }},
	} {
		b.Run(load.name, func(b *testing.B) {
			f := newFixture(b, Options{Priority: 50})
			f.onConnected = func(c *Conn) {
				if c.ID == 2 {
					f.connected <- c
				}
			}
			f.closed = make(chan error, 1<<16)
			f.onMessage = func(c *Conn, message []byte) {
				if c.ID == 1 {
					c.Send(message)
				} else {
					burn(20_000)
				}
			}
			file, err := f.start(false).dialRaw(nil, false).Conn.(*net.TCPConn).File()
			must(b, err)
			defer file.Close()
			load.start(f)
			samples := make(chan []int64)
			rt.Go(rt.Thread{Priority: 60}, func() { samples <- timeEchoes(int(file.Fd()), b.N) })
			sorted := slices.Sorted(slices.Values(<-samples))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(sorted[len(sorted)/2])/1e3, "p50-µs")
			b.ReportMetric(float64(sorted[len(sorted)*99/100])/1e3, "p99-µs")
		})
	}
}

func timeEchoes(fd, count int) []int64 {
	_ = unix.SetNonblock(fd, false)
	request, reply := clientFrame(0x81, strings.Repeat("x", 100)), make([]byte, 200)
	samples, pause := make([]int64, count), unix.NsecToTimespec(int64(500*time.Microsecond))
	for i := range samples {
		_ = unix.Nanosleep(&pause, nil)
		startNS := rt.Now()
		_, _ = unix.Write(fd, request)
		_, _ = unix.Read(fd, reply)
		samples[i] = rt.Now() - startNS
	}
	return samples
}

// streamPictures sends VGA frames inline to another peer, as fast as it reads them.
func streamPictures(f *fixture) {
	peer := f.dialRaw(nil, false)
	writer, frame := (<-f.connected).NewFrameWriter(wire.LatestWins), wire.Frame{Payload: make([]byte, 640*480*3)}
	go func() {
		for writer.Ready(context.Background()) == nil && writer.Write(context.Background(), &frame) == nil {
		}
	}()
	for {
		message, whole, _ := peer.frames.Next()
		if message.Opcode == wsframe.Ping {
			_, _ = peer.Write(clientFrame(0x8a, string(message.Payload)))
		}
		if !whole && peer.frames.Fill(peer.in) != nil {
			return
		}
	}
}
