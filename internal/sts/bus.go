package sts

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/awp-edge/awp-edge/rt"
)

// Bus is an exclusively held port, used from one goroutine. Its errors are the port's:
// a servo that does not answer shows in its Reply.
type Bus struct {
	port    port
	request [256]byte
	input   [1024]byte
	// turn varies the length of what Poll asks for.
	turn int
}

// Open takes a port and sends nothing.
func Open(path string, baud int) (*Bus, error) {
	port, err := openPort(path, baud)
	if err != nil {
		return nil, err
	}
	return &Bus{port: port}, nil
}

// Close leaves the servos as they are.
func (b *Bus) Close() error { return b.port.close() }

func (b *Bus) send(id, instruction byte, address, count int, rest []byte) error {
	packet := append(b.request[:0], 0xff, 0xff, id, byte(len(rest)+4), instruction, byte(address), byte(count))
	packet = append(packet, rest...)
	return b.port.write(append(packet, checksum(packet[2:])))
}

// SyncWrite sends entries of an ID and count bytes. Nothing confirms their arrival.
func (b *Bus) SyncWrite(address, count int, entries []byte) error {
	if address < Torque {
		panic("sts: a write to EEPROM")
	}
	if len(entries) == 0 {
		return nil
	}
	return b.send(broadcastID, instructionSyncWrite, address, count, entries)
}

// SyncRead fills a reply for each ID, and returns when all have answered or at the deadline.
func (b *Bus) SyncRead(ids []byte, address, count int, replies []Reply, deadlineNS int64) error {
	clear(replies)
	if err := b.port.discardInput(); err != nil {
		return err
	}
	if err := b.send(broadcastID, instructionSyncRead, address, count, ids); err != nil {
		return err
	}
	_, err := b.collect(ids, address, count, replies, deadlineNS)
	return err
}

// PollBytes is the most that Poll asks of a servo.
const PollBytes = Temperature - Torque + pollLengths

const pollLengths = 4

// Poll reads from Torque to Temperature. The length that it asks for changes with every
// call, which is what tells a late reply from a fresh one.
func (b *Bus) Poll(ids []byte, replies []Reply, deadlineNS int64) error {
	b.turn++
	return b.SyncRead(ids, Torque, PollBytes-b.turn%pollLengths, replies, deadlineNS)
}

// collect also counts the bytes that were no part of a reply.
func (b *Bus) collect(ids []byte, address, count int, replies []Reply, deadlineNS int64) (noise int, err error) {
	for kept, missing := 0, len(ids); missing > 0; {
		late := rt.Now() >= deadlineNS // a babbling bus must not keep the caller
		n, err := b.port.read(b.input[kept:], deadlineNS)
		if n == 0 {
			return noise, err
		}
		noise += n
		packet, rest := nextReply(b.input[:kept+n], count)
		for ; packet != nil; packet, rest = nextReply(rest, count) {
			noise -= len(packet)
			if i := bytes.IndexByte(ids, packet[2]); i >= 0 && !replies[i].Answered {
				replies[i] = Reply{Answered: true, ErrorBits: packet[4], address: address}
				copy(replies[i].data[:], packet[5:5+count])
				missing--
			}
		}
		if kept = copy(b.input[:], rest); late {
			break
		}
	}
	return noise, nil
}

// Read asks one servo alone, so that no other's silence can hold up its reply.
// garbled reports that something else came instead.
func (b *Bus) Read(id byte, address, count int, patience time.Duration) (reply Reply, garbled bool, err error) {
	if err := errors.Join(b.port.discardInput(), b.send(id, instructionRead, address, count, nil)); err != nil {
		return reply, false, err
	}
	var replies [1]Reply
	noise, err := b.collect([]byte{id}, address, count, replies[:], rt.Now()+int64(patience))
	return replies[0], noise > 0 && !replies[0].Answered, err
}

// Attempts is how often a request is made outside the servo loop before silence counts.
const Attempts = 3

// Insist is Read with several attempts.
func (b *Bus) Insist(id byte, address, count int, patience time.Duration) (reply Reply, err error) {
	for try := 0; try < Attempts && err == nil && !reply.Answered; try++ {
		reply, _, err = b.Read(id, address, count, patience)
	}
	return reply, err
}

// AccelerationLimit is the most ticks/s² that a servo allows with a value in Acceleration, and
// the register that says so. The limit is 0 if there is none.
func (b *Bus) AccelerationLimit(id byte, acceleration int, patience time.Duration) (limit float64, register int, err error) {
	reply, err := b.Insist(id, MaxAcceleration, 1, patience)
	register = Acceleration
	if reply.Answered {
		if most := reply.Byte(MaxAcceleration); most != 0 && (acceleration == 0 || most <= acceleration) {
			acceleration, register = most, MaxAcceleration
		}
	}
	return 100 * float64(acceleration), register, err
}

// Relax turns off each servo's torque and confirms it. One that fails does not keep the rest on.
func (b *Bus) Relax(ids []byte, patience time.Duration) error {
	var failures []error
	for _, id := range ids {
		var reply Reply
		var err error
		limp := false
		for try := 0; try < Attempts && err == nil && !limp; try++ {
			if err = b.SyncWrite(Torque, 1, []byte{id, 0}); err == nil {
				reply, _, err = b.Read(id, Torque, 1, patience)
			}
			limp = reply.Answered && reply.Byte(Torque) == 0
		}
		if !limp {
			failures = append(failures, errors.Join(fmt.Errorf("servo %d may still have torque: cut its power", id), err))
		}
	}
	return errors.Join(failures...)
}
