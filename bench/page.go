package bench

import (
	_ "embed"
	"errors"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"
)

//go:embed page.html
var pageSource string

// pages is parsed on use, since every process of awp-edge starts from this binary.
func pages() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"hasPrefix": strings.HasPrefix}).Parse(pageSource))
}

// sheet is plots in one picture.
type sheet struct {
	Width, Height            int
	Left, Right, Top, Bottom int
	Plots                    []plot
}

func newSheet(plots ...plot) sheet {
	for i := range plots {
		plots[i].X, plots[i].Y = i%plotColumns*plotWidth, i/plotColumns*plotHeight
	}
	rows := (len(plots) + plotColumns - 1) / plotColumns
	return sheet{min(len(plots), plotColumns) * plotWidth, rows * plotHeight, plotLeft, plotRight, plotTop, plotBottom, plots}
}

// WriteHTML writes one page that needs no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	var sheets []sheet
	for _, p := range r.plots() {
		sheets = append(sheets, newSheet(p))
	}
	return pages().Execute(w, map[string]any{
		"Machine": r.Machine.String(), "Sections": r.sections(), "Sheets": sheets, "Notes": r.Notes, "Rounds": strings.Join(r.rounds(), "\n"),
	})
}

// WriteSVG draws the plots whose titles match.
func (r *Report) WriteSVG(w io.Writer, titles *regexp.Regexp) error {
	plots := slices.DeleteFunc(r.plots(), func(p plot) bool { return !titles.MatchString(p.Title) })
	if len(plots) == 0 {
		return errors.New("the report has no plot whose title matches " + titles.String())
	}
	return pages().ExecuteTemplate(w, "sheet", newSheet(plots...))
}
