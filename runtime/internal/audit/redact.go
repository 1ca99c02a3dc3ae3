package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/awp-edge/awp-edge/internal/auditlog"
)

// maxDepth keeps every record within what common JSON parsers read.
const maxDepth = 100

var (
	credentialKeys = map[string]bool{
		"session_token": true, "transfer_token": true, "snapshot_token": true,
		"token": true, "bearer_token": true, "access_token": true, "authorization": true,
	}
	bearerValue = regexp.MustCompile(`^(?i:awp\.bearer\.|bearer )\S+$`)
	// A message without any of these, in lower case, holds no credential. An escape could spell one.
	credentialHints = [][]byte{[]byte("token"), []byte("bearer"), []byte("authorization"), []byte(`\u`)}
	pointerEscapes  = strings.NewReplacer("~1", "/", "~0", "~")
)

// redactor removes secrets from JSON (AWP-AUD-006).
type redactor struct {
	pointers [][]string
}

func newRedactor(paths []string) (redactor, error) {
	var r redactor
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") {
			return r, fmt.Errorf("audit redact path %q is no JSON pointer: it must begin with /", path)
		}
		steps := strings.Split(path[1:], "/")
		for i, step := range steps {
			steps[i] = pointerEscapes.Replace(step)
		}
		r.pointers = append(r.pointers, append([]string{"params"}, steps...), append([]string{"result"}, steps...),
			append([]string{"params", "detail"}, steps...)) // an event repeats its cause there
	}
	return r, nil
}

// appendRedacted adds the text as one line of ASCII, or reports that it is not JSON fit for the log.
func (r redactor) appendRedacted(dst, text []byte) ([]byte, bool) {
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil || nestsTooDeep(text) {
		return dst, false
	}
	if !r.mayHoldSecret(text) {
		return appendASCII(dst, compact.Bytes()), true
	}
	var value any
	decoder := json.NewDecoder(&compact)
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return dst, false
	}
	value = redactCredentials(value)
	for _, steps := range r.pointers {
		value = redactPointer(value, steps)
	}
	if len(r.pointers) > 0 {
		redactDetails(value)
	}
	return appendASCII(dst, canonical(value)), true
}

// redactDetails hides the world's explanations of a status or an error, which may quote any part of what it was sent.
func redactDetails(node any) {
	fields, _ := node.(map[string]any)
	if text, ok := fields["detail"].(string); ok {
		fields["detail"] = redacted(text)
	}
	for _, key := range []string{"params", "result", "error", "data"} {
		if child := fields[key]; child != nil {
			redactDetails(child)
		}
	}
}

func (r redactor) mayHoldSecret(text []byte) bool {
	lower := bytes.ToLower(text)
	for _, hint := range credentialHints {
		if bytes.Contains(lower, hint) {
			return true
		}
	}
	return len(r.pointers) > 0
}

func redactCredentials(node any) any {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			if credentialKeys[strings.ToLower(key)] {
				node[key] = redacted(child)
			} else {
				node[key] = redactCredentials(child)
			}
		}
	case []any:
		for i, child := range node {
			node[i] = redactCredentials(child)
		}
	case string:
		if bearerValue.MatchString(node) {
			return redacted(node)
		}
	}
	return node
}

func redactPointer(node any, steps []string) any {
	if len(steps) == 0 {
		return redacted(node)
	}
	switch node := node.(type) {
	case map[string]any:
		// The runtime's own decoder ignores the case of a key, so a secret may stand under any spelling.
		for key, child := range node {
			if strings.EqualFold(key, steps[0]) {
				node[key] = redactPointer(child, steps[1:])
			}
		}
	case []any:
		if i, err := strconv.Atoi(steps[0]); err == nil && i >= 0 && i < len(node) {
			node[i] = redactPointer(node[i], steps[1:])
		}
	}
	return node
}

// mark is a value already redacted, which a second rule must not hash again.
type mark string

func redacted(value any) mark {
	switch value := value.(type) {
	case mark:
		return value
	case string:
		return mark(auditlog.Redacted([]byte(value)))
	}
	return mark(auditlog.Redacted(canonical(value)))
}

// canonical encodes a decoded value without spaces and with sorted keys.
func canonical(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what was decoded always encodes
	return bytes.TrimSpace(out.Bytes())
}

// appendASCII escapes the rest of Unicode, since some readers break lines at U+0085 or U+2028.
func appendASCII(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		if r < utf8.RuneSelf {
			dst = append(dst, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}

// nestsTooDeep expects valid JSON.
func nestsTooDeep(text []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= maxDepth; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			depth++
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > maxDepth
}
