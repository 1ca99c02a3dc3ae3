// Package sts speaks to Feetech STS servos on a half-duplex serial bus.
//
//	request  FF FF id length instruction parameters… checksum
//	reply    FF FF id length error-bits  data…       checksum
//
// Nothing is escaped, and a reply does not say which request it answers.
package sts

import "encoding/binary"

// Addresses in a servo's memory. Those below Torque are EEPROM. Words are little-endian.
const (
	Model        = 3
	MinPosition  = 9
	MaxPosition  = 11
	HomingOffset = 31 // sign in bit 11
	Mode         = 33
	Torque       = 40
	Acceleration = 41
	Goal         = 42 // sign in bit 15
	TorqueLimit  = 48 // 0.1 %
	Position     = 56 // sign in bit 15
	Load         = 60 // 0.1 %, sign in bit 10
	Voltage      = 62 // 0.1 V
	Temperature  = 63 // °C
	// MaxAcceleration caps Acceleration. Both count 100 ticks/s², and 0 is no limit.
	MaxAcceleration = 85
)

// Overload is the error bit that a servo sets after two seconds of high load.
const Overload = 0x20

// Facts of the STS3215.
const (
	ModelSTS3215 = 777
	Ticks        = 4096 // in a turn
	MaxID        = 252
	DefaultBaud  = 1_000_000
)

// Bauds are the rates that a servo can be set to.
var Bauds = []int{DefaultBaud, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400}

const (
	broadcastID = 0xfe

	instructionRead      = 0x02
	instructionSyncRead  = 0x82
	instructionSyncWrite = 0x83

	// framingBytes is what a packet adds to its parameters or data.
	framingBytes = 6
	maxDataBytes = 32
)

// Reply is a stretch of one servo's memory.
type Reply struct {
	Answered  bool
	ErrorBits byte
	address   int
	data      [maxDataBytes]byte
}

// Byte is the value at an address.
func (r *Reply) Byte(address int) int { return int(r.data[address-r.address]) }

// Word is the unsigned value at an address.
func (r *Reply) Word(address int) int {
	return int(binary.LittleEndian.Uint16(r.data[address-r.address:]))
}

// Signed is the word at an address, which holds a sign and a magnitude.
func (r *Reply) Signed(address, signBit int) int {
	word := r.Word(address)
	if word>>signBit&1 != 0 {
		return -(word &^ (1 << signBit))
	}
	return word
}

// ExchangeBytes is the traffic of one SyncRead, in both directions.
func ExchangeBytes(servos, count int) int {
	return framingBytes + 2 + servos*(1+framingBytes+count)
}

func checksum(body []byte) (sum byte) {
	for _, b := range body {
		sum += b
	}
	return ^sum
}

// nextReply finds the first sound reply with count bytes of data. With none, rest is the
// bytes that may yet become one.
func nextReply(input []byte, count int) (packet, rest []byte) {
	for size := framingBytes + count; len(input) >= size; input = input[1:] {
		if input[0] == 0xff && input[1] == 0xff && input[2] <= MaxID && int(input[3]) == count+2 &&
			input[4] < 0x80 && input[size-1] == checksum(input[2:size-1]) {
			return input[:size], input[size:]
		}
	}
	return nil, input
}
