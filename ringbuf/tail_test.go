package ringbuf

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"unsafe"
)

func newTailedRing(t *testing.T) (mem []byte, tail *RingTail) {
	words := make([]uint64, RingBytes(4096)/8)
	mem = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
	tail, err := NewRingTail(mem)
	if err != nil {
		t.Fatal(err)
	}
	return mem, tail
}

func TestTailReadsInOrderUntilItIsOverrun(t *testing.T) {
	mem, tail := newTailedRing(t)
	writer, _ := NewRingWriter(mem)
	reader, _ := NewRingReader(mem)
	write := func(record []byte) {
		if err := writer.Write(nil, record); err != nil {
			t.Fatal(err)
		}
		reader.Discard()
	}
	dst := make([]byte, 300)
	for size := range len(dst) {
		record := bytes.Repeat([]byte{byte(size)}, size)
		write(record)
		if n, ok, err := tail.Read(dst); !ok || !bytes.Equal(dst[:n], record) {
			t.Fatalf("record %d is %v: %v", size, dst[:n], err)
		}
	}
	for range 7 {
		write(dst)
	}
	for _, want := range []error{ErrOverrun, nil} {
		if _, ok, err := tail.Read(dst); ok || !errors.Is(err, want) {
			t.Fatalf("got %v, %v; want %v", ok, err, want)
		}
	}
}

func TestTailSurvivesAnyBytes(t *testing.T) {
	mem, tail := newTailedRing(t)
	random, dst := rand.New(rand.NewPCG(1, 2)), make([]byte, 64)
	for range 100_000 {
		*word64(mem, ringDataOffset+8*random.IntN(512)) = random.Uint64() >> random.IntN(64)
		*tail.written = tail.cursor + random.Uint64()>>random.IntN(64)
		before, written := tail.cursor, *tail.written
		if n, ok, _ := tail.Read(dst); tail.cursor%8 != 0 || ok && (n > len(dst) || tail.cursor-before > written-before) {
			t.Fatalf("read %d bytes, from %d to %d of %d", n, before, tail.cursor, written)
		}
	}
}
