// Package python tests the C library and the Python package against the Go code, process against process.
// The package's own tests are in client/python/tests.
package python

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

const frames, maxPayload = 300, 5000

// compile builds a program of testdata with the library, under both sanitizers.
func compile(t *testing.T, name string) string {
	library := filepath.Join(testenv.Root(), "client", "c")
	sources := append(rig.Must(filepath.Glob(filepath.Join(library, "*.c")))(t), filepath.Join("testdata", name+".c"))
	binary := filepath.Join(t.TempDir(), name)
	flags := []string{"-std=gnu11", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-I", library, "-o", binary}
	if output, err := exec.Command(testenv.Tool(t, "gcc"), slices.Concat(flags, sources)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func TestCStaysInBoundsWhateverAPeerWrites(t *testing.T) {
	t.Parallel()
	if output, err := exec.Command(compile(t, "scribble")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestCTimedWaitSpinsOnlyAroundTheDueTime(t *testing.T) {
	t.Parallel()
	if output, err := exec.Command(compile(t, "rhythm")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// end runs one end of a topic. A reader returns after enough frames, and a writer when the link ends.
type end func(ctx context.Context, role string, segment *os.File, port topic.Port) error

func program(command ...string) end {
	return func(ctx context.Context, role string, segment *os.File, port topic.Port) error {
		cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], []string{role})...)
		cmd.ExtraFiles = []*os.File{segment, port.Segment, port.Doorbell}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", role, err, output)
		}
		return nil
	}
}

func TestEachLanguageReadsWhatEachOtherWrites(t *testing.T) {
	t.Parallel()
	c, python := compile(t, "peer"), testenv.Python(t, "python")
	for name, kind := range map[string]topic.Kind{"slot": topic.Slot, "pool": topic.Pool, "ring": topic.Ring} {
		ends := map[string]end{"C": program(c), "Python": program(python, "testdata/peer.py", name), "Go": inGo(kind)}
		for writer := range ends {
			for reader := range ends {
				if writer != reader {
					t.Run(fmt.Sprintf("%s/%s_to_%s", name, writer, reader), func(t *testing.T) {
						exchange(t, kind, ends[writer], ends[reader])
					})
				}
			}
		}
	}
}

func exchange(t *testing.T, kind topic.Kind, writer, reader end) {
	segment := rig.Must(topic.Create("test", topic.Geometry{Kind: kind, MaxPayloadBytes: maxPayload}))(t)
	defer segment.Close()
	link := rig.Must(topic.NewLink("test"))(t)
	defer link.Close()
	ctx, written := rig.Context(t), make(chan error)
	go func() { written <- writer(ctx, "write", segment.File(), link.WriterEnd) }()
	err := reader(ctx, "read", segment.File(), link.ReaderEnd)
	link.End()
	rig.Check(t, errors.Join(err, <-written))
}

func payloadOf(seq uint64) []byte {
	payload := make([]byte, 1+seq*37%maxPayload)
	for i := range payload {
		payload[i] = byte(seq + uint64(i))
	}
	return payload
}

func inGo(kind topic.Kind) end {
	return func(ctx context.Context, role string, segment *os.File, port topic.Port) error {
		if role == "write" {
			return writeInGo(segment, port)
		}
		reader, err := topic.OpenReader(segment, port, shm.ParkGoroutine)
		if err != nil {
			return err
		}
		defer reader.Close()
		var held [2]bindings.Received
		defer held[0].Release()
		defer held[1].Release()
		for taken := range frames {
			frame, previous := &held[taken%2], &held[1-taken%2]
			if err := reader.Receive(ctx, 0, frame); err != nil {
				return err
			}
			if frame.Seq <= previous.Seq || kind == topic.Ring && frame.Seq != previous.Seq+1 {
				return fmt.Errorf("frame %d follows %d", frame.Seq, previous.Seq)
			}
			for _, f := range held[:min(taken+1, 2)] {
				if !bytes.Equal(f.Payload, payloadOf(f.Seq)) || f.MonoTimeNS != int64(f.Seq)*1000 {
					return fmt.Errorf("frame %d is wrong", f.Seq)
				}
			}
		}
		return nil
	}
}

func writeInGo(segment *os.File, port topic.Port) error {
	writer, err := topic.OpenCommandWriter(topic.Port{Segment: segment})
	if err != nil {
		return err
	}
	defer writer.Close()
	err = writer.Notify(port)
	for seq := uint64(1); err == nil && !writer.Ended(); {
		err = writer.Publish(&wire.Frame{Seq: seq, MonoTimeNS: int64(seq) * 1000, Payload: payloadOf(seq)})
		if errors.Is(err, ringbuf.ErrFull) {
			err = nil
			time.Sleep(50 * time.Microsecond)
		} else if seq++; seq%8 == 0 {
			time.Sleep(50 * time.Microsecond)
		}
	}
	return err
}
