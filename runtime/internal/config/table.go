package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// table reads one TOML table. A getter records a mistake and returns its fallback,
// so that one pass finds every mistake.
type table struct {
	*document
	path   string // such as "arm.limits."
	values map[string]any
	place  *place
	known  []string // the keys asked for
	inner  map[string]*table
}

func (d *document) newTable(path string, values map[string]any, at *place) *table {
	t := &table{document: d, path: path, values: values, place: at, inner: map[string]*table{}}
	d.tables = append(d.tables, t)
	return t
}

// placeOf falls back on the table's own line for a key that is absent.
func (t *table) placeOf(key string) *place {
	if at := t.place.keys[key]; at != nil {
		return at
	}
	return &place{line: t.place.line}
}

func (t *table) fail(key, format string, args ...any) {
	if mistake := (Mistake{t.file, t.placeOf(key).line, t.path + bareKey(key), fmt.Sprintf(format, args...)}); !slices.Contains(t.mistakes, mistake) {
		t.mistakes = append(t.mistakes, mistake)
	}
}

func (t *table) has(key string) bool { return t.values[key] != nil }

// ignoreRest is for a table whose other keys cannot be judged because of a mistake.
func (t *table) ignoreRest() { t.values = nil }

func get[T any](t *table, key, want string, fallback T, convert func(any) (T, bool)) T {
	if !slices.Contains(t.known, key) {
		t.known = append(t.known, key)
	}
	if !t.has(key) {
		return fallback
	}
	value, ok := convert(t.values[key])
	if !ok {
		t.fail(key, "must be %s, not %.80s", want, show(t.values[key]))
		return fallback
	}
	return value
}

func show(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%q", value)
	case map[string]any:
		return "a table"
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = show(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return fmt.Sprint(value)
}

func as[T any](value any) (T, bool) {
	typed, ok := value.(T)
	return typed, ok
}

func asNumber(value any) (float64, bool) {
	if whole, ok := value.(int64); ok {
		return float64(whole), true
	}
	number, ok := value.(float64)
	return number, ok && !math.IsNaN(number) && !math.IsInf(number, 0)
}

func asWhole(low, high int) func(any) (int, bool) {
	return func(value any) (int, bool) {
		number, ok := asNumber(value)
		return int(number), ok && number == math.Trunc(number) && number >= float64(low) && number <= float64(high)
	}
}

func listOf[T any](convert func(any) (T, bool)) func(any) ([]T, bool) {
	return func(value any) ([]T, bool) {
		items, ok := value.([]any)
		list := make([]T, len(items))
		for i := 0; ok && i < len(items); i++ {
			list[i], ok = convert(items[i])
		}
		return list, ok
	}
}

func (t *table) text(key, fallback string) string {
	return get(t, key, "text in quotes", fallback, as[string])
}

func (t *table) texts(key string, fallback []string) []string {
	list := get(t, key, "a list of texts in quotes", fallback, listOf(as[string]))
	if len(slices.Compact(slices.Sorted(slices.Values(list)))) != len(list) {
		t.fail(key, "lists a name twice")
	}
	return list
}

// choice falls back on the first of the choices.
func (t *table) choice(key string, choices ...string) string {
	return get(t, key, `"`+strings.Join(choices, `" or "`)+`"`, choices[0], func(value any) (string, bool) {
		text, _ := value.(string)
		return text, slices.Contains(choices, text)
	})
}

func (t *table) flag(key string, fallback bool) bool {
	return get(t, key, "true or false", fallback, as[bool])
}

func (t *table) number(key string, fallback float64) float64 {
	return get(t, key, "a finite number", fallback, asNumber)
}

func (t *table) between(key string, fallback, low, high float64) float64 {
	return get(t, key, fmt.Sprintf("a number from %g to %g", low, high), fallback, func(value any) (float64, bool) {
		number, ok := asNumber(value)
		return number, ok && number >= low && number <= high
	})
}

// limit reads a bound on motion. The range keeps the limiter's arithmetic well conditioned.
func (t *table) limit(key string, fallback float64) float64 {
	return t.between(key, fallback, 0.0001, 100000)
}

func (t *table) whole(key string, fallback, low, high int) int {
	return get(t, key, fmt.Sprintf("a whole number from %d to %d", low, high), fallback, asWhole(low, high))
}

func (t *table) milliseconds(key string, fallback, low, high int) time.Duration {
	return time.Duration(t.whole(key, fallback, low, high)) * time.Millisecond
}

// numbers reads a list with one of the given lengths, or returns nil.
func (t *table) numbers(key string, lengths ...int) []float64 {
	return get(t, key, fmt.Sprintf("a list of %d finite numbers", lengths[0]), nil, func(value any) ([]float64, bool) {
		list, ok := listOf(asNumber)(value)
		return list, ok && slices.Contains(lengths, len(list))
	})
}

// table returns an empty table for a key that is absent.
func (t *table) table(key string) *table {
	if path := t.path + bareKey(key); t.inner[key] == nil {
		t.inner[key] = t.newTable(path+".", get(t, key, "a table, written ["+path+"]", nil, as[map[string]any]), t.placeOf(key))
	}
	return t.inner[key]
}

func (t *table) tableArray(key string) []*table {
	var tables []*table
	for i, values := range get(t, key, "tables, each written [["+key+"]]", nil, listOf(as[map[string]any])) {
		tables = append(tables, t.newTable(key+".", values, t.placeOf(key).elements[i]))
	}
	return tables
}
