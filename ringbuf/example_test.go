package ringbuf_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/awp-edge/awp-edge/ringbuf"
)

// A slot keeps the newest record alone, so its writer never waits.
func Example_slot() {
	memory := make([]byte, ringbuf.SlotBytes(64)) // between processes, the bytes of an shm.Segment
	writer, err := ringbuf.NewSlotWriter(memory)
	if err != nil {
		log.Fatal(err)
	}
	reader, err := ringbuf.NewSlotReader(memory)
	if err != nil {
		log.Fatal(err)
	}

	for _, record := range []string{"old", "new"} {
		if err := writer.Write(nil, []byte(record)); err != nil {
			log.Fatal(err)
		}
	}
	buffer := make([]byte, 64)
	for range 2 {
		n, ok, err := reader.Read(buffer)
		fmt.Printf("%q %v %v\n", buffer[:n], ok, err)
	}
	// Output:
	// "new" true <nil>
	// "" false <nil>
}

// A ring keeps every record in order, and refuses one for which it has no room.
func Example_ring() {
	memory := make([]byte, ringbuf.RingBytes(2*ringbuf.RecordBytes(120)))
	writer, err := ringbuf.NewRingWriter(memory)
	if err != nil {
		log.Fatal(err)
	}
	reader, err := ringbuf.NewRingReader(memory)
	if err != nil {
		log.Fatal(err)
	}

	for number := range byte(3) {
		if err := writer.Write([]byte{number}, make([]byte, 119)); errors.Is(err, ringbuf.ErrFull) {
			fmt.Println("no room for record", number)
		}
	}
	for reader.Ready() {
		record, _, err := reader.Read(nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("record", record[0], "has", len(record), "bytes")
	}
	// Output:
	// no room for record 2
	// record 0 has 120 bytes
	// record 1 has 120 bytes
}
