package guides

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A step is a fenced block with the notes that stand before it, or a note of Ctrl-C.
type step struct {
	line           int
	language, text string
	file           string // to save it as: the sentence before the block ends in `FILE`:
	interrupts     string // a part of the command that Ctrl-C ends

	skipped, fails, moves, elsewhere bool
	runsOn                           string // what it prints once it is ready
	partOf                           string
}

// notes are what a page may say in <!-- test: … -->.
var notes = map[string]func(s *step, value string) error{
	`skipped, since .+`:              func(s *step, _ string) error { s.skipped = true; return nil },
	`skips "(.+?)", since .+`:        (*step).dropLines,
	`runs on, once it prints "(.+)"`: func(s *step, text string) error { s.runsOn = text; return nil },
	`is part of (\S+)`:               func(s *step, file string) error { s.partOf = file; return nil },
	`fails`:                          func(s *step, _ string) error { s.fails = true; return nil },
	`moves the arm`:                  func(s *step, _ string) error { s.moves = true; return nil },
	`on the other machine`:           func(s *step, _ string) error { s.elsewhere = true; return nil },
}

var (
	element = regexp.MustCompile("(?ms)^<!-- test: (.*?) -->$|^```(\\w*)\n(.*?)^```$|```|~~~")
	ctrlC   = regexp.MustCompile(`^Ctrl-C ends "(.+)"$`)
	saveAs  = regexp.MustCompile("`([\\w.]+)`:\n\n(<!--.*\n)*$")
)

func (s *step) dropLines(with string) error {
	if !strings.Contains(s.text, with) {
		return fmt.Errorf("no line has %q", with)
	}
	s.text = strings.Join(slices.DeleteFunc(strings.SplitAfter(s.text, "\n"), func(line string) bool { return strings.Contains(line, with) }), "")
	return nil
}

func (s *step) apply(note string) error {
	for pattern, set := range notes {
		if match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(note); match != nil {
			return set(s, match[len(match)-1])
		}
	}
	return fmt.Errorf("the note %q means nothing", note)
}

// parse refuses a page with any block that would be neither used nor excused.
func parse(page string) (steps []step, err error) {
	var pending []string
	for _, at := range element.FindAllStringSubmatchIndex(page, -1) {
		s := step{line: 1 + strings.Count(page[:at[0]], "\n")}
		switch {
		case at[2] >= 0:
			if note := page[at[2]:at[3]]; ctrlC.MatchString(note) {
				s.interrupts = ctrlC.FindStringSubmatch(note)[1]
				steps = append(steps, s)
			} else {
				pending = append(pending, note)
			}
			continue
		case at[4] < 0:
			return nil, fmt.Errorf("line %d: begin a block with ``` at the start of a line", s.line)
		}
		s.language, s.text = page[at[4]:at[5]], page[at[6]:at[7]]
		if name := saveAs.FindStringSubmatch(page[:at[0]]); name != nil && s.language != "sh" && s.language != "text" {
			s.file = name[1]
		}
		for _, note := range pending {
			if err := s.apply(note); err != nil {
				return nil, fmt.Errorf("line %d: %w", s.line, err)
			}
		}
		if pending = nil; !s.skipped {
			steps = append(steps, s)
		}
	}
	if len(pending) > 0 {
		return nil, fmt.Errorf("no block follows the note %q", pending[0])
	}
	for i, s := range steps {
		named := s.file != "" && slices.ContainsFunc(steps[i:], func(later step) bool { return later.language == "sh" && strings.Contains(later.text, s.file) })
		if !named && s.language != "sh" && s.language != "text" && s.partOf == "" && s.interrupts == "" {
			return nil, fmt.Errorf("line %d: no later command names this block's file, and no note says why", s.line)
		}
	}
	return steps, nil
}

// setKeys does what a reader does with a block of TOML. Its keys go into the file's
// first table of the same name, in place of any old value, or else into a new table.
func setKeys(file, block string) string {
	lines, header := strings.Split(file, "\n"), -1
	for line := range strings.SplitSeq(block, "\n") {
		key, _, isKey := strings.Cut(line, " = ")
		switch {
		case strings.HasPrefix(line, "["):
			if header = slices.Index(lines, line); header < 0 {
				header, lines = len(lines), append(lines, line)
			}
		case isKey:
			table := lines[header+1:]
			next := slices.IndexFunc(table, func(old string) bool { return strings.HasPrefix(old, key+" = ") || strings.HasPrefix(old, "[") })
			if next >= 0 && !strings.HasPrefix(table[next], "[") {
				table[next] = line
			} else {
				lines = slices.Insert(lines, header+1, line)
			}
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestNoBlockGoesUntestedSilently(t *testing.T) {
	for page, want := range map[string]string{
		"```python\nprint()\n```\n":                                "no later command",
		"Save as `a.py`:\n\n```python\n```\n```sh\nls\n```\n":      "no later command",
		"```bash\nls\n```\n":                                       "no later command",
		"1. Do:\n   ```sh\n   ls\n   ```\n":                        "start of a line",
		"<!-- test: skipped -->\n```sh\nls\n```\n":                 "means nothing",
		"<!-- test: skips \"cd\", since why -->\n```sh\nls\n```\n": "no line has",
		"```sh\nls\n```\n<!-- test: moves the arm -->\nThe end.\n": "no block follows",
	} {
		if _, err := parse(page); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, not %q", page, err, want)
		}
	}
}
