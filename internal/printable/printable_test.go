package printable

import (
	"encoding/json"
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\r\n\t\x7f\u009b\u202e\U000e0001é漢"

func TestLineEscapesAllThatIsNotText(t *testing.T) {
	if got, want := Line(hostile+"\xff"), `a\x1b[2J\r\n\t\x7f\u009b\u202e\U000e0001é漢`+"\ufffd"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Line(strings.Repeat("漢", 1e5)); got != strings.Repeat("漢", maxRunes)+"…" {
		t.Errorf("a long text gave %d bytes", len(got))
	}
}

func TestJSONKeepsItsValue(t *testing.T) {
	encoded, _ := json.Marshal(hostile)
	safe := JSON(encoded)
	var decoded string
	if err := json.Unmarshal(safe, &decoded); err != nil || decoded != hostile || Line(string(safe)) != string(safe) {
		t.Errorf("%q gives %q, %v", safe, decoded, err)
	}
}
