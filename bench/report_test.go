package bench

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func reportOf(latencies map[string]int64, targets ...target) *Report {
	var r round
	for name, ns := range latencies {
		r.recordAll(name, slices.Repeat([]int64{ns}, 100))
	}
	var all tally
	all.add(&r, targets)
	report := new(Report)
	all.report(report, &plan{targets: targets, plot: func(string) string { return "work" }})
	return report
}

func TestOnlyTheHardestRivalIsReported(t *testing.T) {
	rival := func(name string) target { return target{name: "ours", baseline: name, percentile: 50, rival: true} }
	report := reportOf(map[string]int64{"ours": 100, "floor": 50, "slow": 1000, "fast": 200, "slower": 2000},
		target{name: "ours", baseline: "floor", percentile: 50}, rival("slow"), rival("absent"), rival("fast"), rival("slower"))
	if r := report.Ratios; len(r) != 2 || r[0].Median != 2 || r[1].Baseline != "fast" || r[1].Median != 0.5 {
		t.Errorf("%+v", r)
	}
}

func TestACurveEndsWithItsSamples(t *testing.T) {
	if points := reportOf(map[string]int64{"a": 7}).Results[0].Curve; points[len(points)-1] != (Point{99, 7}) {
		t.Errorf("100 samples give %v", points)
	}
}

func TestComparisonWithAnEarlierFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "earlier.json")
	saved, _ := json.Marshal(reportOf(map[string]int64{"kept": 400, "dropped": 1}))
	for text, complaint := range map[string]string{"": "JSON", "{}": "no results", "latency, µs": "JSON", "\ufeff" + string(saved): ""} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		earlier, err := ReadReport(path)
		if (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Fatalf("%q: %v", text, err)
		} else if err != nil {
			continue
		}
		report := reportOf(map[string]int64{"kept": 100, "added": 1})
		report.Machine.Cores = 4
		report.Compare(earlier)
		var table strings.Builder
		_ = report.WriteTable(&table)
		words := strings.Join(strings.Fields(table.String()), " ")
		if len(report.Changes) != 1 || !strings.Contains(words, "kept 0.400 0.100 0.25×") || !strings.Contains(words, "another machine") {
			t.Error(table.String())
		}
	}
}

func TestEverySystemHasAColourOfItsOwn(t *testing.T) {
	latencies := map[string]int64{"shm/timed": 1, "shm-python/timed": 1}
	for _, s := range systems {
		latencies[s.name+"/work"] = 1
	}
	colours := map[string]bool{}
	for _, l := range reportOf(latencies).plots()[0].Lines {
		colours[l.Colour] = true
	}
	if len(colours) != len(latencies) {
		t.Errorf("%d colours for %d lines", len(colours), len(latencies))
	}
}

func TestNamesStayTextInEveryRendering(t *testing.T) {
	report := reportOf(map[string]int64{"<script>&\"": 100, "other": 2000})
	report.Notes = []string{"\x1b[2J<script>"}
	var page, picture, table strings.Builder
	if err := report.WriteHTML(&page); err != nil || strings.Count(page.String(), "<polyline") != 2 ||
		regexp.MustCompile(`<script|src=|href=`).MatchString(page.String()) {
		t.Errorf("%v: %s", err, &page)
	}
	if _ = report.WriteTable(&table); strings.Contains(table.String(), "\x1b") {
		t.Errorf("%q", &table)
	}
	var parsed struct {
		Texts []string `xml:"g>text"`
	}
	if err := report.WriteSVG(&picture, regexp.MustCompile("^work$")); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(picture.String()), &parsed); err != nil || !slices.Contains(parsed.Texts, "<script>&\"") {
		t.Errorf("%v: %s", err, &picture)
	}
	if report.WriteSVG(&picture, regexp.MustCompile("rest")) == nil {
		t.Error("an empty picture is no error")
	}
}
