package mjpeg

const quickBits = 9

// huffman is a table of codes. Its zero value has none.
type huffman struct {
	// quick has length<<8 | symbol for each pattern that starts with a short code.
	quick [1 << quickBits]uint16
	// The codes of a length lie below its limit, and a code plus its offset is its symbol's index.
	limit, offset [17]int32
	symbols       [256]byte
}

func (d *Decoder) readTables(body []byte) error {
	for len(body) > 0 {
		if len(body) < 17 || body[0]>>4 > 1 || body[0]&15 > 3 {
			return invalid("bad Huffman table")
		}
		h, counts, symbols := &d.tables[body[0]>>4][body[0]&15], body[1:17], body[17:]
		*h = huffman{}
		code, index := 0, 0
		for length := 1; length <= 16; length++ {
			count := int(counts[length-1])
			if code+count > 1<<length || index+count > min(len(symbols), len(h.symbols)) {
				return invalid("bad Huffman table")
			}
			h.limit[length], h.offset[length] = int32(code+count), int32(index-code)
			for range count {
				h.symbols[index] = symbols[index]
				if spare := quickBits - length; spare >= 0 {
					for rest := range 1 << spare {
						h.quick[code<<spare|rest] = uint16(length)<<8 | uint16(symbols[index])
					}
				}
				code, index = code+1, index+1
			}
			code <<= 1
		}
		body = symbols[index:]
	}
	return nil
}

// bits reads coded data. From the next marker on it supplies zeros, and counts them.
type bits struct {
	data          []byte
	at            int
	window        uint64 // the next bit is the highest
	held, madeUp  int
	hasStrayCodes bool
}

func (b *bits) fill() {
	for ; b.held <= 56; b.held += 8 {
		switch rest := b.data[b.at:]; {
		case len(rest) > 0 && rest[0] != 0xff:
			b.window |= uint64(rest[0]) << (56 - b.held)
			b.at++
		case len(rest) > 1 && rest[1] == 0:
			b.window |= 0xff << (56 - b.held)
			b.at += 2
		default:
			b.madeUp += 8
		}
	}
}

// next gives a symbol, and the number that follows it in as many bits as the symbol's low half says.
func (b *bits) next(h *huffman) (symbol byte, number int32) {
	if b.held < 32 {
		b.fill()
	}
	entry := h.quick[b.window>>(64-quickBits)]
	length, symbol := uint(entry>>8), byte(entry)
	if entry == 0 {
		for length = quickBits + 1; int32(b.window>>(64-length)) >= h.limit[length]; length++ {
			if length == 16 {
				b.hasStrayCodes = true
				return 0, 0
			}
		}
		symbol = h.symbols[byte(int32(b.window>>(64-length))+h.offset[length])]
	}
	window, size := b.window<<(length&31), uint(symbol&15)
	b.window, b.held = window<<size, b.held-int(length+size)
	// One that starts with a zero is negative.
	return symbol, int32(window>>32>>(32-size)) + int32(^int64(window)>>63)&(1-1<<size)
}

func (b *bits) err() error {
	switch {
	case b.madeUp > b.held && b.at+1 >= len(b.data):
		return errCutShort
	case b.madeUp > b.held:
		return invalid("a part of the coded data is missing")
	case b.hasStrayCodes:
		return invalid("bad Huffman code")
	}
	return nil
}

// restart passes the restart marker with this number.
func (b *bits) restart(number int) error {
	at := findMarker(b.data, b.at)
	if at == len(b.data) {
		return errCutShort
	}
	if int(b.data[at+1]) != markerFirstRestart+number%8 {
		return invalid("bad restart marker")
	}
	*b = bits{data: b.data, at: at + 2}
	return nil
}
