package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Mistake is one thing wrong with a configuration file.
type Mistake struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Key     string `json:"key"`
	Problem string `json:"problem"`
}

// Mistakes is the error for a file that could be read but is wrong. It is sorted by line.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = fmt.Sprintf("%s:%d: %s: %s", mistake.File, mistake.Line, mistake.Key, mistake.Problem)
	}
	return strings.Join(lines, "\n")
}

// place is where a key stands in the file, with the places of the keys or elements inside it.
type place struct {
	line     int
	keys     map[string]*place
	elements []*place
}

// key finds or adds a key. In an array of tables, that is a key of the last so far.
func (p *place) key(name string, line int) *place {
	if len(p.elements) > 0 {
		p = p.elements[len(p.elements)-1]
	}
	if p.keys == nil {
		p.keys = map[string]*place{}
	}
	if p.keys[name] == nil {
		p.keys[name] = &place{line: line}
	}
	return p.keys[name]
}

func (p *place) appendElement(line int) *place {
	p.elements = append(p.elements, &place{line: line})
	return p.elements[len(p.elements)-1]
}

// locator finds the line of every key in valid TOML.
type locator struct {
	unstable.Parser
	lineEnds []int
}

func locate(text []byte) *place {
	l := &locator{}
	for offset, b := range text {
		if b == '\n' {
			l.lineEnds = append(l.lineEnds, offset)
		}
	}
	root := &place{line: 1}
	current := root
	for l.Reset(text); l.NextExpression(); {
		if node := l.Expression(); node.Kind == unstable.KeyValue {
			l.keyValue(current, node)
		} else if header, line := l.follow(root, node); node.Kind == unstable.ArrayTable {
			current = header.appendElement(line)
		} else {
			current = header
		}
	}
	return root
}

func (l *locator) follow(from *place, node *unstable.Node) (to *place, line int) {
	for parts := node.Key(); parts.Next(); {
		before, _ := slices.BinarySearch(l.lineEnds, int(parts.Node().Raw.Offset))
		line = before + 1
		from = from.key(string(parts.Node().Data), line)
	}
	return from, line
}

func (l *locator) keyValue(in *place, node *unstable.Node) {
	at, _ := l.follow(in, node)
	l.value(at, node.Value())
}

func (l *locator) value(at *place, node *unstable.Node) {
	for children := node.Children(); children.Next(); {
		if node.Kind == unstable.InlineTable {
			l.keyValue(at, children.Node())
		} else {
			l.value(at.appendElement(at.line), children.Node())
		}
	}
}

// document collects the mistakes of one file.
type document struct {
	file     string
	tables   []*table
	mistakes Mistakes
}

func readDocument(file string, data []byte) (*table, error) {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	values := map[string]any{}
	if err := toml.Unmarshal(text, &values); err != nil {
		return nil, syntaxMistake(file, text, err)
	}
	return (&document{file: file}).newTable("", values, locate(text)), nil
}

func syntaxMistake(file string, text []byte, err error) error {
	var located *toml.DecodeError
	if !errors.As(err, &located) {
		return fmt.Errorf("%s: %w", file, err)
	}
	line, _ := located.Position()
	source := strings.TrimSpace(strings.Split(string(text), "\n")[line-1])
	problem := fmt.Sprintf("%s, in %.100q", strings.TrimPrefix(err.Error(), "toml: "), source)
	if strings.ContainsAny(source, "\u00a0\u202f“”‘’−") {
		problem += "; retype its no-break spaces, curly quotes or long minus signs as plain ones"
	}
	return Mistakes{{File: file, Line: line, Key: "TOML syntax", Problem: problem}}
}

// finish counts each key that nothing has asked for as a mistake, and returns them all.
func (d *document) finish() error {
	for _, t := range d.tables {
		for _, key := range slices.Sorted(maps.Keys(t.values)) {
			if !slices.Contains(t.known, key) {
				t.fail(key, "unknown key; this table takes %s", cmp.Or(strings.Join(t.known, ", "), "none"))
			}
		}
	}
	if len(d.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(d.mistakes, func(a, b Mistake) int { return a.Line - b.Line })
	return slices.Compact(d.mistakes)
}

// bareKey writes a key as TOML does: in quotes unless it is a plain word.
func bareKey(key string) string {
	if plainWord.MatchString(key) {
		return key
	}
	return strconv.Quote(key)
}
