package topic

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/shm"
)

// The numbers here are those of docs/bindings/shm.md, on which other languages' clients rely.

func expect(t *testing.T, mem []byte, offset int, fields ...any) {
	t.Helper()
	var want []byte
	for _, field := range fields {
		want = must(binary.Append(want, binary.LittleEndian, field))
	}
	if got := mem[offset : offset+len(want)]; !bytes.Equal(got, want) {
		t.Errorf("at %d:\n got %x\nwant %x", offset, got, want)
	}
}

func expectHeader(t *testing.T, mem []byte, offset int, buffer uint16) {
	t.Helper()
	expect(t, mem, offset, []int64{11, 12, 13, 14, -15}, uint32(5), uint8(9), uint8(7), buffer)
}

func TestSlotLayout(t *testing.T) {
	w := newTopic(t, Geometry{MaxPayloadBytes: 65, MaxReaders: 4})
	_, _ = w.Publish(&sample), w.Publish(&sample)
	mem := w.segment.Bytes()
	expect(t, mem, 0, []byte("AWPT"), []uint32{1, 1, 65, 4, 0, 512, 0, 0})
	expect(t, mem, 128+256, uint64(2), uint32(53))
	expect(t, mem, 128, uint64(4), uint32(53))
	expectHeader(t, mem, 128+16, 0)
	expect(t, mem, 128+64, sample.Payload)
}

func TestPoolAndPortLayout(t *testing.T) {
	w := newTopic(t, Geometry{MaxPayloadBytes: 5000, MaxReaders: 2})
	_, _ = w.Publish(&sample), w.Publish(&sample)
	mem := w.segment.Bytes()
	expect(t, mem, 0, []byte("AWPT"), []uint32{1, 2, 5000, 2, 3, 256, 8, 8192})
	expect(t, mem, 128, uint64(4), uint32(48))
	expectHeader(t, mem, 128+16, 1)
	expect(t, mem, 4096+8192, sample.Payload)

	r := subscribe(t, w, "r")
	var got bindings.Received
	defer got.Release()
	must(r.Poll(&got))
	r.waiter.Arm()
	r.waiter.Arm()
	must(shm.NewWaiter(nil, r.port.wakeMe, shm.BlockThread)).Arm()
	r.port.ended.Store(9)
	expect(t, r.port.Bytes(), 0, []byte("AWPP"), []uint32{1, 2, 1, 9})
	expect(t, r.port.Bytes(), 128, []uint32{2, 0, 0})
}

func TestRingLayout(t *testing.T) {
	w := newTopic(t, Geometry{Kind: Ring, MaxPayloadBytes: 100})
	_ = w.Publish(&sample)
	mem := w.segment.Bytes()
	expect(t, mem, 0, []byte("AWPT"), []uint32{1, 3, 100, 1, 0, 256 + 1<<18, 0, 0})
	expect(t, mem, 128, uint64(64))
	expect(t, mem, 128+256, uint64(53))
	expectHeader(t, mem, 128+256+8, 0)
	expect(t, mem, 128+256+56, sample.Payload)
}

func TestOtherVersionsAndImpossibleGeometriesAreRefused(t *testing.T) {
	w := newTopic(t, Geometry{MaxPayloadBytes: 8})
	w.segment.Bytes()[4] = 2
	if _, err := Subscribe(w, "r"); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
	for _, g := range []Geometry{{}, {MaxPayloadBytes: 1 << 31}, {MaxPayloadBytes: 9999, Quota: 17}, {MaxPayloadBytes: 1, MaxReaders: 257}} {
		if _, err := g.Bytes(); err == nil {
			t.Errorf("%+v is accepted", g)
		}
	}
}
