// Package architecture holds the code to docs/architecture.md.
package architecture

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

const module = "github.com/awp-edge/awp-edge/"

var (
	root     = os.DirFS(testenv.Root())
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(root, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// layers are the folders of the table's first column, from the top.
func layers(t *testing.T) (folders []string) {
	_, section, _ := strings.Cut(read(t, "docs/architecture.md"), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) > 2 {
			for _, span := range codeSpan.FindAllStringSubmatch(cells[1], -1) {
				folders = append(folders, span[1])
			}
		}
	}
	return folders
}

// depth is the place of a package's nearest folder among the layers, or -1.
func depth(layers []string, folder string) int {
	for ; folder != "."; folder = path.Dir(folder) {
		for _, name := range []string{folder, path.Dir(folder) + "/*"} {
			if i := slices.Index(layers, name); i >= 0 {
				return i
			}
		}
	}
	return -1
}

func TestImportsPointDownTheTable(t *testing.T) {
	layers, checked := layers(t), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		own := depth(layers, path.Dir(name))
		if own < 0 {
			t.Errorf("the table has no row for %s", name)
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				if checked++; depth(layers, imported) < own {
					t.Errorf("%s imports %s, which is not below %s in the table", name, imported, layers[own])
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
