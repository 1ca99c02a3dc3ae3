package printable

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

const hostile = "a\x1b[2J\r\n\t\x7f\u009b\u202e\u3164\ufe0f\U000e0001é漢"

func TestLineEscapesAllThatIsNotText(t *testing.T) {
	if got, want := Line(hostile+"\xff"), `a\u001b[2J\r\n\t\u007f\u009b\u202e\u3164\ufe0f\udb40\udc01é漢`+"\ufffd"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Line(strings.Repeat("漢", 1e5)); got != strings.Repeat("漢", maxRunes)+"…" {
		t.Errorf("a long text gave %d bytes", len(got))
	}
}

func TestJSONKeepsItsValue(t *testing.T) {
	encoded, _ := json.Marshal(hostile)
	var out bytes.Buffer
	_, _ = Writer(&out).Write(encoded)
	safe := out.Bytes()
	var decoded string
	if err := json.Unmarshal(safe, &decoded); err != nil || decoded != hostile || Line(string(safe)) != string(safe) {
		t.Errorf("%q gives %q, %v", safe, decoded, err)
	}
}

func TestNoPartOfALogLineEscapes(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(Log(&out, false))
	log.Info().Str("text", hostile).Strs("list", []string{hostile}).Err(errors.New(hostile)).Msg(hostile)
	if line := strings.TrimSuffix(out.String(), "\n"); Text(line) != line || strings.Count(line, `\u009b\u202e\u3164`) != 4 {
		t.Errorf("logged %q", line)
	}
}
