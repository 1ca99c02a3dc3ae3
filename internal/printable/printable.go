// Package printable prepares values for a terminal or a log, including text that a stranger chose.
// The console's dom.js spells out the same characters in the same way.
package printable

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/rs/zerolog"
)

const maxRunes = 300

// seen is false for whatever could move the cursor, start a line, reorder text or pass unnoticed.
func seen(r rune) bool {
	const blankBraille = '\u2800'
	return unicode.IsPrint(r) && r != blankBraille && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

var shortForms = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`}

// spell writes what is neither seen nor layout as JSON does, so a JSON text keeps its value.
func spell(text, layout string) string {
	var spelt strings.Builder
	for _, r := range text {
		switch {
		case seen(r) || strings.ContainsRune(layout, r):
			spelt.WriteRune(r)
		case shortForms[r] != "":
			spelt.WriteString(shortForms[r])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&spelt, `\u%04x`, unit)
			}
		}
	}
	return spelt.String()
}

// Text spells out every character that is not seen as itself, line breaks among them.
func Text(text string) string { return spell(text, "") }

// Line is Text, and cuts a long one short.
func Line(text string) string {
	if runes := []rune(text); len(runes) > maxRunes {
		text = string(runes[:maxRunes]) + "…"
	}
	return Text(text)
}

// Writer is Text for all of a program's output, so it leaves line breaks and tabs. Each write must hold whole characters.
func Writer(out io.Writer) io.Writer { return writer{out} }

type writer struct{ out io.Writer }

func (w writer) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.out, spell(string(p), "\n\t")); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Log writes a log for a person. Its own colours pass, which they would not through a Writer.
func Log(out io.Writer, colour bool) zerolog.ConsoleWriter {
	value := func(v any) string { return Text(fmt.Sprintf("%s", v)) }
	return zerolog.ConsoleWriter{
		Out: out, NoColor: !colour, TimeFormat: time.TimeOnly, FormatFieldValue: value, FormatErrFieldValue: value,
		FormatPrepare: func(event map[string]any) error {
			if message, ok := event[zerolog.MessageFieldName].(string); ok {
				event[zerolog.MessageFieldName] = Text(message)
			}
			return nil
		},
	}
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
