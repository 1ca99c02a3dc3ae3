package ststest

const (
	ping, read, write   = 0x01, 0x02, 0x03
	syncRead, syncWrite = 0x82, 0x83
	everyone            = 0xfe
)

func sum(bytes []byte) (total byte) {
	for _, b := range bytes {
		total += b
	}
	return total
}

// hear obeys each whole request, and returns the start of the next.
func (b *Bus) hear(input []byte, baud int) []byte {
	for len(input) >= 4 {
		end := 4 + int(input[3])
		switch {
		case input[0] != 0xff || input[1] != 0xff || input[2] == 0xff || end < 6:
			input = input[1:]
		case len(input) < end:
			return input
		default:
			if sum(input[2:end]) == 0xff {
				b.obey(input[2], input[4], input[5:end-1], baud)
			}
			input = input[end:]
		}
	}
	return input
}

func (b *Bus) obey(id, instruction byte, parameters []byte, baud int) {
	if instruction != syncWrite {
		b.output, b.late = append(b.output, b.late...), b.late[:0]
	}
	switch {
	case instruction == ping:
		b.answer(id, baud, 0, 0)
	case len(parameters) < 2:
	case instruction == read:
		b.answer(id, baud, int(parameters[0]), int(parameters[1]))
	case instruction == write:
		b.store(id, baud, int(parameters[0]), parameters[1:])
		b.answer(id, baud, 0, 0)
	case instruction == syncRead && id == everyone:
		for _, id := range parameters[2:] {
			b.answer(id, baud, int(parameters[0]), int(parameters[1]))
		}
	case instruction == syncWrite && id == everyone:
		size := 1 + int(parameters[1])
		for entries := parameters[2:]; len(entries) >= size; entries = entries[size:] {
			b.store(entries[0], baud, int(parameters[0]), entries[1:size])
		}
	}
}

func (b *Bus) store(id byte, baud, address int, data []byte) {
	for _, s := range b.servos {
		if !s.Dead && s.Baud == baud && (s.Memory[regID] == id || id == everyone) {
			s.write(address, data)
		}
	}
}

// answer lets all servos with the ID talk at once. On the wire a low bit wins.
func (b *Bus) answer(id byte, baud, address, count int) {
	b.reply = b.reply[:0]
	for _, s := range b.servos {
		if s.Dead || s.Baud != baud || s.Memory[regID] != id || address+count > len(s.Memory) {
			continue
		}
		first := len(b.reply)
		b.reply = append(b.reply, 0xff, 0xff, id, byte(count+2), s.ErrorBits)
		b.reply = append(b.reply, s.Memory[address:address+count]...)
		b.reply = append(b.reply, 0xff-sum(b.reply[first+2:]))
		if first > 0 {
			for i := range first {
				b.reply[i] &= b.reply[first+i]
			}
			b.reply = b.reply[:first]
		}
	}
	if len(b.reply) > 0 {
		b.transmit(b.reply)
	}
}

func (b *Bus) transmit(reply []byte) {
	for mishap := range Mishaps {
		if b.random.Float64() >= b.odds[mishap] {
			continue
		}
		b.befallen[mishap]++
		switch at := b.random.IntN(len(reply)); mishap {
		case Dropped:
			return
		case Corrupt:
			reply[at] ^= byte(1 + b.random.IntN(255))
		case Truncated:
			reply = reply[:max(at, 1)]
		case Split:
			b.pauseAt = len(b.output) + at
		case Late:
			b.late = append(b.late, reply...)
			return
		}
	}
	b.output = append(b.output, reply...)
}
