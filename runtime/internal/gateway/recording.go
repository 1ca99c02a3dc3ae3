package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/awp-edge/awp-edge/internal/recording"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	maxRecorders = 4
	// recorderPatience is how long a gateway that ends waits for a recorder to take what is left.
	recorderPatience = 2 * time.Second
)

func (g *Gateway) mountRecording(routes *http.ServeMux) {
	offer := recording.Offer{Manifest: g.catalog.Manifest, FrameTree: g.catalog.FrameTree, Conversions: map[string]string{}}
	for _, s := range g.sensors {
		if s.Converter != nil {
			offer.Conversions[s.Converted.Name] = s.Channel.Name
		}
	}
	routes.HandleFunc("GET "+recording.Route, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, &offer) })

	// Recorders hold the hub's frames, so Close takes every place before it goes on to free them.
	places := make(chan struct{}, maxRecorders)
	closing, cancel := context.WithCancel(context.Background())
	g.onClose(func() {
		cancel()
		for range maxRecorders {
			places <- struct{}{}
		}
	})
	routes.HandleFunc("POST "+recording.Route, func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			g.serveRecorder(closing, w, r.URL.Query()["channel"])
		default:
			http.Error(w, fmt.Sprintf("%d recorders are running already", maxRecorders), http.StatusConflict)
		}
	})
}

func (g *Gateway) serveRecorder(closing context.Context, w http.ResponseWriter, channels []string) {
	anchorNS := time.Now().UnixNano() - g.hub.NowNS()
	recorder, err := g.hub.Record(channels)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer recorder.Close()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(closing, func() {
		_ = conn.SetReadDeadline(time.Now())
		_ = conn.SetWriteDeadline(time.Now().Add(recorderPatience))
	})()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		time.Sleep(3 * auditPeriod) // for the servos' last states
		recorder.Stop()
	}()
	out := bufio.NewWriterSize(conn, recording.PieceBytes)
	_, err = out.WriteString("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
	for err == nil {
		var next fanout.Recorded
		if next, err = recorder.Next(out.Flush); err == nil {
			entry := recording.Entry{Track: next.Track, TimeNS: anchorNS + next.TimeNS, Lost: next.Lost, Payload: next.Payload}
			if next.Author != "" {
				entry.Payload = withSession(next.Author, g.audit.Redact(next.Payload))
			}
			err = entry.Write(out)
		}
	}
	_ = out.Flush() // fails only if the recorder has gone
}

// withSession names the session last in a JSON object, where it overrides any claim of the agent's own.
func withSession(id string, object []byte) []byte {
	members, isObject := bytes.CutSuffix(object, []byte("}"))
	if !isObject || len(members) == 1 {
		members = append([]byte(`{"value":`), object...)
	}
	return fmt.Appendf(members, `,"session":%q}`, id)
}

func (all *sessions) record(s *world.Session, sessionNS int64, from world.Direction, message []byte) {
	if all.hub.Recording() {
		all.hub.Note(recording.Control+string(from), s.ID, s.ClockOriginNS+sessionNS, message)
	}
}

func (all *sessions) Episode(s *world.Session, sessionNS int64, mark wire.Episode) (recorded bool) {
	text, _ := json.Marshal(mark) // it has only strings
	all.hub.Note(recording.Episodes, s.ID, s.ClockOriginNS+sessionNS, text)
	return all.hub.Recording()
}
