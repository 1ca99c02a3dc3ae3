// Package exactjson decodes JSON with case-sensitive field names. To encoding/json "Type" is "type",
// where the protocol has an unknown field that must be ignored (AWP-VER-003).
package exactjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// Unmarshal is json.Unmarshal, except that a name matches a struct's field only as it is spelt.
// A type with an UnmarshalJSON of its own gets its text unchanged.
func Unmarshal(data []byte, into any) error {
	t := reflect.TypeOf(into)
	s, known := shapes.Load(t)
	if !known {
		s, _ = shapes.LoadOrStore(t, shapeOf(t, map[reflect.Type]*shape{}))
	}
	return json.Unmarshal(withoutLookalikes(data, s.(*shape)), into)
}

// shape says where a type has structs. Nothing within the zero shape is one.
type shape struct {
	fields  map[string]*shape // of a struct
	element *shape            // of a list or map
}

var (
	shapes sync.Map // by reflect.Type
	opaque = &shape{}
)

func shapeOf(t reflect.Type, seen map[reflect.Type]*shape) *shape {
	if t == nil || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return opaque
	} else if t.Kind() == reflect.Pointer {
		return shapeOf(t.Elem(), seen)
	} else if seen[t] != nil {
		return seen[t]
	}
	s := &shape{}
	switch seen[t] = s; t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		s.element = shapeOf(t.Elem(), seen)
	case reflect.Struct:
		s.fields = map[string]*shape{}
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() {
				s.fields[cmp.Or(name, field.Name)] = shapeOf(field.Type, seen)
			}
		}
	}
	return s
}

// maxDepth is where encoding/json gives up.
const maxDepth = 10000

// withoutLookalikes blanks, in a copy, each name that differs from a field's only by case. It makes
// one pass, and leaves text that is no JSON for the decoder to refuse.
func withoutLookalikes(data []byte, next *shape) []byte {
	open, copied := append(make([]*shape, 0, 8), opaque), false
	for i := 0; i < len(data) && len(open) <= maxDepth+1; i++ {
		switch c := data[i]; {
		case c == '{' || c == '[':
			open = append(open, cmp.Or(next, opaque))
			next = open[len(open)-1].element
		case (c == '}' || c == ']') && len(open) > 1:
			open = open[:len(open)-1]
			next = open[len(open)-1].element
		case c == '"':
			start, within := i, open[len(open)-1]
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			if i >= len(data) || within.fields == nil || !bytes.HasPrefix(bytes.TrimLeft(data[i+1:], " \t\r\n"), []byte(":")) {
				continue
			}
			var lookalike bool
			if next, lookalike = within.field(data[start : i+1]); lookalike {
				if !copied {
					data, copied = bytes.Clone(data), true
				}
				copy(data[start+1:i], bytes.Repeat([]byte(" "), i-start))
			}
		}
	}
	return data
}

func (s *shape) field(quoted []byte) (_ *shape, lookalike bool) {
	if field := s.fields[string(quoted[1:len(quoted)-1])]; field != nil {
		return field, false
	}
	name := string(quoted[1 : len(quoted)-1])
	if strings.Contains(name, `\`) && json.Unmarshal(quoted, &name) != nil {
		return nil, false
	}
	for known := range s.fields {
		lookalike = lookalike || strings.EqualFold(known, name)
	}
	return s.fields[name], lookalike && s.fields[name] == nil
}
