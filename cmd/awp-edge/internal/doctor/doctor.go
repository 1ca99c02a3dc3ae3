// Package doctor examines a machine for what would make a robot late or unreachable. It changes nothing and opens no device.
package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/status"
)

// Level is a finding's weight.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Advice  Level = "advice" // it works, and could be better
	Problem Level = "problem"
)

// Finding is the result of one check. All but OK have a fix.
type Finding struct {
	Check string `json:"check"`
	Level Level  `json:"level"`
	Text  string `json:"finding"`
	Fix   string `json:"fix,omitempty"`
}

// Report is every finding.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Examine judges this process's rights and the machine, and also the instance in dir if one answers.
func Examine(ctx context.Context, dir statedir.Dir) Report {
	findings := slices.Concat(
		[]Finding{priority(), lockedMemory()},
		machine{os.DirFS("/")}.examine(),
		[]Finding{sharedMemory("/dev/shm")},
		devices("/dev"),
		[]Finding{tracing()},
	)
	if document, err := status.Fetch(ctx, dir); err == nil {
		findings = append(findings, instance(document)...)
	}
	return Report{findings}
}

// Problems counts the findings of that level.
func (r Report) Problems() (count int) {
	for _, finding := range r.Findings {
		if finding.Level == Problem {
			count++
		}
	}
	return count
}

// Text is the report for a person.
func (r Report) Text() string {
	var text strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "%-8s %-18s %s\n", f.Level, f.Check, printable.Line(f.Text))
		if f.Fix != "" {
			fmt.Fprintf(&text, "%27s %s\n", "fix:", printable.Line(f.Fix))
		}
	}
	return text.String()
}

// instance matters because a service has limits of its own, which are not this shell's.
func instance(d *status.Document) (findings []Finding) {
	const check = "running instance"
	for _, refusal := range d.Refused {
		if finding := refused(check, refusal); !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	for _, arm := range d.Arms {
		if arm.MissedTicks*100 > arm.Ticks {
			findings = append(findings, Finding{check, Advice,
				fmt.Sprintf("%s has run %d ticks and missed %d", arm.ID, arm.Ticks, arm.MissedTicks), "`awp-edge trace` names what holds its CPU"})
		}
	}
	if len(findings) == 0 {
		return []Finding{{check, OK, d.Name + " got every real-time setting that it asked for", ""}}
	}
	return findings
}

// machine reads the kernel's files under a root.
type machine struct{ root fs.FS }

// read is empty for a file that this kernel lacks or hides.
func (m machine) read(name string) string {
	data, _ := fs.ReadFile(m.root, name)
	return strings.TrimSpace(string(data))
}
