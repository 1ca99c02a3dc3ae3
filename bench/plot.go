package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A plot's size, and the edges of the area inside its axes. The legend is below that.
const (
	plotWidth, plotHeight = 480, 370
	plotLeft, plotRight   = 58, 455
	plotTop, plotBottom   = 30, 240
	plotColumns           = 2
)

// The colours are Okabe and Ito's and then Paul Tol's muted ones, which colour-blind readers can tell apart.
var palette = []string{
	"#0072b2", "#000000", "#d55e00", "#009e73", "#cc79a7", "#999999", "#56b4e9", "#e69f00",
	"#882255", "#999933", "#ddcc77", "#332288", "#aa4499", "#44aa99",
}

// plot draws latency against percentile, both stretched logarithmically.
type plot struct {
	Title       string
	X, Y        int // on a sheet of plots
	Percentiles []mark
	Latencies   []mark
	Lines       []line
}

type mark struct {
	At    int
	Label string
}

type line struct {
	Name, Colour, Points string
	Ours                 bool
	X, Y                 int // of its legend
}

func (r *Report) plots() (plots []plot) {
	for _, group := range r.byPlot() {
		group = slices.DeleteFunc(group, func(result Result) bool { return len(result.Curve) == 0 })
		for results := range slices.Chunk(group, len(palette)) {
			plots = append(plots, newPlot(results))
		}
	}
	return plots
}

func nines(percentile float64) float64 { return 2 - math.Log10(100-min(max(percentile, 0), 99.9999)) }
func decades(ns int64) float64         { return math.Log10(float64(max(ns, 1))) }

func newPlot(results []Result) plot {
	p := plot{Title: results[0].Plot}
	low, high, widest := math.Inf(1), 0.0, 1.0
	for _, result := range results {
		for _, point := range result.Curve {
			low, high = min(low, decades(point.NS)), max(high, decades(point.NS))
			widest = max(widest, nines(point.Percentile))
		}
	}
	low, high = math.Floor(low), math.Floor(high)+1
	x := func(percentile float64) float64 { return plotLeft + nines(percentile)/widest*(plotRight-plotLeft) }
	y := func(decade float64) float64 { return plotBottom - (decade-low)/(high-low)*(plotBottom-plotTop) }
	for _, percentile := range []float64{50, 90, 99, 99.9, 99.99} {
		if nines(percentile) <= widest+1e-9 {
			p.Percentiles = append(p.Percentiles, mark{int(x(percentile)), fmt.Sprint("p", percentile)})
		}
	}
	for decade := low; decade <= high; decade++ {
		p.Latencies = append(p.Latencies, mark{int(y(decade)), time.Duration(math.Pow10(int(decade))).String()})
	}
	const legendRows, legendRowHeight = 7, 14
	colours := coloursOf(results)
	for i, result := range results {
		var points strings.Builder
		for _, point := range result.Curve {
			fmt.Fprintf(&points, "%.1f,%.1f ", x(point.Percentile), y(decades(point.NS)))
		}
		name := strings.TrimSuffix(result.Name, "/"+p.Title)
		p.Lines = append(p.Lines, line{
			Name: name, Colour: palette[colours[i]], Points: points.String(), Ours: strings.HasPrefix(name, "shm"),
			X: 20 + i/legendRows*plotWidth/2, Y: plotBottom + 34 + i%legendRows*legendRowHeight,
		})
	}
	return p
}

// coloursOf gives a system the same place in the palette in every plot, and other results the first that are free.
func coloursOf(results []Result) []int {
	colours := make([]int, len(results))
	for i, result := range results {
		colours[i] = slices.IndexFunc(systems, func(s system) bool { return s.name+"/"+result.Plot == result.Name })
	}
	for i := range colours {
		for free := 0; colours[i] < 0; free++ {
			if !slices.Contains(colours, free) {
				colours[i] = free
			}
		}
	}
	return colours
}
