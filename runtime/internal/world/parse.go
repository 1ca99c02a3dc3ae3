package world

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/awp-edge/awp-edge/internal/exactjson"
	"github.com/awp-edge/awp-edge/wire"
)

// message is a JSON-RPC message from a peer. An absent field is nil.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  *string         `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
}

// parse reads one message. With a refusal, the message's ID is still set if it has a usable one.
func parse(text []byte) (message, *wire.Error) {
	var msg message
	if len(text) > MaxMessageBytes {
		return msg, refuse(wire.CodeMalformed, "the message has %d bytes; the limit is %d", len(text), MaxMessageBytes)
	}
	if !utf8.Valid(text) {
		return msg, refuse(wire.CodeParseError, "the message is not UTF-8")
	}
	err := exactjson.Unmarshal(text, &msg)
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		return message{}, refuse(wire.CodeParseError, "%v", err)
	}
	if msg.ID != nil && !usableID(msg.ID) {
		if msg.Method != nil || string(msg.ID) != "null" {
			return message{}, refuse(wire.CodeInvalidRequest, "id must be a number or a string of at most %d bytes", maxNameBytes)
		}
	}
	switch {
	case err != nil || msg.Version != "2.0":
		return msg, refuse(wire.CodeInvalidRequest, "a message is one JSON-RPC 2.0 object, and batches are not allowed")
	case msg.Method == nil && (msg.ID == nil || (msg.Result == nil) == (msg.Error == nil)):
		return msg, refuse(wire.CodeInvalidRequest, "a message has a method, or an id with either result or error")
	}
	return msg, checkShape(text)
}

func usableID(id []byte) bool {
	return len(id) <= maxNameBytes+len(`""`) && (id[0] == '"' || id[0] == '-' || isDigit(id[0]))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// checkShape bounds the depth, the count of values and the integers of valid JSON,
// before anything builds a tree from it.
func checkShape(text []byte) *wire.Error {
	depth, values := 0, 1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
			values++
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		case isDigit(c):
			start := i
			for i+1 < len(text) && (isDigit(text[i+1]) || strings.IndexByte(".eE+-", text[i+1]) >= 0) {
				i++
			}
			if beyondIntegerRange(text[start : i+1]) {
				return refuse(wire.CodeIntegerRange, "an integer is beyond 2^53-1")
			}
		}
		if depth > maxJSONDepth || values > maxJSONValues {
			return refuse(wire.CodeMalformed, "a message may nest %d deep and hold %d values", maxJSONDepth, maxJSONValues)
		}
	}
	return nil
}

func beyondIntegerRange(number []byte) bool {
	const greatest = "9007199254740991"
	if len(number) < len(greatest) || bytes.ContainsAny(number, ".eE") {
		return false
	}
	return len(number) > len(greatest) || string(number) > greatest
}

// decode reads a request's params, which may be absent.
func decode(params json.RawMessage, into any) *wire.Error {
	if params == nil {
		return nil
	}
	err := exactjson.Unmarshal(params, into)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		return refuse(wire.CodeInvalidParams, "%s cannot be this %s", strings.TrimSuffix("params."+mismatch.Field, "."), mismatch.Value)
	} else if err != nil {
		return refuse(wire.CodeInvalidParams, "%v", err)
	}
	return nil
}

// refuse makes an error whose detail is short, whatever of a peer's text it quotes.
func refuse(code wire.Code, format string, args ...any) *wire.Error {
	return wire.Errorf(code, "%s", clip(fmt.Sprintf(format, args...)))
}

func clip(text string) string {
	if len(text) <= maxDetailBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxDetailBytes], "") + "..."
}

// encode is for the machine's own values, which always have a JSON form.
func encode(value any) []byte {
	if raw, ok := value.(json.RawMessage); ok {
		return raw
	}
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
