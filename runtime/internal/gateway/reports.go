package gateway

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/metrics"
)

const (
	// reportPause follows each report. Requests that come meanwhile share the next one, so
	// every answer is newer than its request, and no number of them adds to the control thread's work.
	reportPause = 40 * time.Millisecond
	// controlPatience is how overdue the control thread may be before it counts as stuck.
	controlPatience = 2 * time.Second
	// reportWriteTimeout ends a request whose sender does not read.
	reportWriteTimeout = 10 * time.Second
)

// report is one status document. Each form is rendered once, if anyone wants it.
type report struct {
	json, metrics func() ([]byte, error)
}

func (g *Gateway) mountReports(routes *http.ServeMux, guard func(http.Handler) http.Handler) {
	routes.Handle("GET /status", guard(g.reportRoute("application/json", func(r *report) ([]byte, error) { return r.json() })))
	routes.Handle("GET /metrics", guard(g.reportRoute(metrics.ContentType, func(r *report) ([]byte, error) { return r.metrics() })))
	routes.HandleFunc("GET /health", g.serveHealth)
}

func (g *Gateway) reportRoute(contentType string, render func(*report) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := make(chan *report, 1)
		select {
		case g.reportRequests <- answer:
		case <-r.Context().Done():
			return
		}
		body, err := render(<-answer)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(reportWriteTimeout))
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.Header().Set("Cache-Control", "no-store")
		_, _ = w.Write(body) // fails only if the peer has gone
	}
}

func (g *Gateway) startReporting() {
	g.reportRequests = make(chan chan<- *report)
	world := worldWatch{tryPost: g.tryPost}
	g.background(func(ctx context.Context) {
		shareReports(ctx, g.reportRequests, func() *report {
			document := g.status(world.describe())
			return &report{
				json:    sync.OnceValues(func() ([]byte, error) { return json.Marshal(document) }),
				metrics: sync.OnceValues(func() ([]byte, error) { return metrics.Render(document) }),
			}
		})
	})
}

// shareReports answers every request that it takes.
func shareReports(ctx context.Context, requests <-chan chan<- *report, take func() *report) {
	for {
		var waiting []chan<- *report
		select {
		case first := <-requests:
			waiting = append(waiting, first)
		case <-ctx.Done():
			return
		}
		for more := true; more; {
			select {
			case next := <-requests:
				waiting = append(waiting, next)
			default:
				more = false
			}
		}
		taken := take()
		for _, answer := range waiting {
			answer <- taken
		}
		time.Sleep(reportPause)
	}
}

// worldWatch asks the control thread for the machine's state, one question at a time.
type worldWatch struct {
	tryPost post
	last    status.World
	answer  chan status.World // of the open question
}

// describe gives the last state that it heard if the thread is stuck, which is when an operator most needs the rest.
func (w *worldWatch) describe() (world status.World, answering bool) {
	if len(w.answer) > 0 { // too late for the report that asked
		w.last, w.answer = <-w.answer, nil
	}
	if w.answer == nil {
		answer := make(chan status.World, 1)
		if !w.tryPost(func(c *controlState) { answer <- c.machine.Status(rt.Now()) }) {
			return w.last, false
		}
		w.answer = answer
	}
	select {
	case w.last = <-w.answer:
		w.answer = nil
		return w.last, true
	case <-time.After(controlPatience):
		return w.last, false
	}
}

// ControlAlive reports whether the control thread keeps its appointments.
func (g *Gateway) ControlAlive() bool { return g.pulse.alive() }

// serveHealth needs no token, so it tells little and waits for nothing.
func (g *Gateway) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if !g.ControlAlive() {
		http.Error(w, "the control thread is stuck", http.StatusServiceUnavailable)
		return
	}
	for _, process := range g.processes {
		if process.Fault() != "" {
			http.Error(w, "an arm has a fault", http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = io.WriteString(w, "ok\n")
}
