package architecture

import (
	"io/fs"
	"path"
	"strings"
	"testing"
)

func TestEveryFileThatThePageNamesExists(t *testing.T) {
	named := layers(t)
	for _, span := range codeSpan.FindAllStringSubmatch(read(t, "docs/architecture.md"), -1) {
		// A path has a folder before its last part, and a command's arguments are none of it.
		if word, _, _ := strings.Cut(span[1], " "); path.Dir(word) != "." && !path.IsAbs(word) && !strings.HasSuffix(word, "/") {
			named = append(named, word)
		}
	}
	if len(named) == 0 {
		t.Fatal("the page names no file")
	}
	for _, name := range named {
		if found, err := fs.Glob(root, name); len(found) == 0 {
			t.Errorf("there is no %s (%v)", name, err)
		}
	}
}
