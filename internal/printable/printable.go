// Package printable prepares values for a terminal, including text that a stranger chose.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

const maxRunes = 300

// Line escapes whatever could move the cursor, start a line or reorder text, and cuts a long text short.
func Line(text string) string {
	var line strings.Builder
	for count, r := range []rune(text) {
		if count == maxRunes {
			return line.String() + "…"
		}
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// JSON escapes the unprintable characters that an encoder leaves as they are. The value stays the same.
func JSON(encoded []byte) []byte {
	var safe []byte
	for _, r := range string(encoded) {
		if r < ' ' || unicode.IsPrint(r) { // below a space there is only the encoder's own layout
			safe = append(safe, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}

// Duration gives two to four digits and a unit.
func Duration(ns int64) string {
	switch d := time.Duration(ns); {
	case d < 10*time.Microsecond:
		return fmt.Sprintf("%.1f µs", float64(ns)/1e3)
	case d < time.Millisecond:
		return fmt.Sprintf("%.0f µs", float64(ns)/1e3)
	case d < time.Second:
		return fmt.Sprintf("%.1f ms", float64(ns)/1e6)
	}
	return fmt.Sprintf("%.1f s", float64(ns)/1e9)
}
