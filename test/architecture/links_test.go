package architecture

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	linkTarget = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
	namedPage  = regexp.MustCompile(`\bdocs/[\w/-]+\.md\b(#[\w-]+)?`)
)

// files lists the project's files that match git's pathspecs, but for the frozen copy of the last release.
func files(t *testing.T, pathspecs ...string) []string {
	t.Helper()
	git := exec.Command(testenv.Tool(t, "git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!test/release/testdata")
	git.Args, git.Dir = append(git.Args, pathspecs...), testenv.Root()
	names, err := git.Output()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(string(names), "\x00"), func(name string) bool {
		info, err := fs.Stat(root, name) // git still lists a file whose removal is not staged
		return err != nil || info.IsDir()
	})
}

// anchors are those that GitHub gives to a page's headings.
func anchors(page string) (slugs []string) {
	uses := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		title := strings.ToLower(linkTarget.ReplaceAllString(match[1], ""))
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(title, ""), " ", "-")
		if uses[slug]++; uses[slug] > 1 {
			slug = fmt.Sprint(slug, "-", uses[slug]-1)
		}
		slugs = append(slugs, slug)
	}
	return slugs
}

// checkTarget takes a path from the root, and perhaps an anchor.
func checkTarget(t *testing.T, source, file, anchor string) {
	t.Helper()
	if _, err := fs.Stat(root, file); err != nil {
		t.Errorf("%s points to %s, which is not there", source, file)
	} else if anchor != "" && !slices.Contains(anchors(read(t, file)), anchor) {
		t.Errorf("%s points to %s#%s, which is no heading", source, file, anchor)
	}
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	checked := 0
	for _, page := range files(t, "*.md") {
		prose := codeSpan.ReplaceAllString(fencedCode.ReplaceAllString(read(t, page), ""), "")
		for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			switch {
			case strings.Contains(file, ":"):
				continue
			case file == "":
				file = path.Base(page)
			}
			checked++
			checkTarget(t, page, path.Join(path.Dir(page), file), anchor)
		}
	}
	if checked == 0 {
		t.Fatal("found no link")
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	checked := 0
	for _, source := range files(t, ":!*.md") {
		for _, named := range namedPage.FindAllString(read(t, source), -1) {
			file, anchor, _ := strings.Cut(named, "#")
			checked++
			checkTarget(t, source, file, anchor)
		}
	}
	if checked == 0 {
		t.Fatal("found no page's name")
	}
}
