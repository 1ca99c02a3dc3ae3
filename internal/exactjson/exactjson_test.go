package exactjson

import (
	"encoding/json"
	"testing"
)

type node struct {
	Kind  string          `json:"kinds,omitempty"`
	List  []*node         `json:"list,omitempty"`
	Named map[string]node `json:"named,omitempty"`
	Raw   json.RawMessage `json:"raw,omitempty"`
}

func TestOnlyExactNamesMatch(t *testing.T) {
	for text, want := range map[string]string{
		`{"kinds":"a","Kinds" :"b","\u004binds":"c","kindſ":"d"}`:      `{"kinds":"a"}`,
		`{"\u006binds":"Kinds"}`:                                       `{"kinds":"Kinds"}`,
		`{"list":[{"KINDS":"\"{"},{"kinds":"a","Kinds":1}],"List":[]}`: `{"list":[{},{"kinds":"a"}]}`,
		`{"named":{"Kinds":{"Kinds":"a"},"b":{"Raw":1}}}`:              `{"named":{"Kinds":{},"b":{}}}`,
		`{"raw":{"Kinds":[{"Raw":1}]},"Raw":2}`:                        `{"raw":{"Kinds":[{"Raw":1}]}}`,
	} {
		var into node
		data := []byte(text)
		err := Unmarshal(data, &into)
		if got, _ := json.Marshal(into); err != nil || string(got) != want || string(data) != text {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
		for end := range len(text) {
			if Unmarshal(data[:end], &into) == nil || end > 0 && Unmarshal(data[end:], &into) == nil {
				t.Errorf("a part of %s, cut at %d, was taken", text, end)
			}
		}
	}
}
