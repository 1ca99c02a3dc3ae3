package record

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/awp-edge/awp-edge/internal/recording"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/status"
)

func fetchOffer(ctx context.Context, dir statedir.Dir) (*recording.Offer, error) {
	var offer recording.Offer
	return &offer, status.FetchJSON(ctx, dir, recording.Route, &offer)
}

// stream is a connection on which entries come.
type stream struct {
	*net.UnixConn
	entries *bufio.Reader
}

func openStream(dir statedir.Dir, channels []string) (*stream, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: dir.OperatorSocket()})
	if err != nil {
		return nil, err
	}
	s := &stream{conn, bufio.NewReaderSize(conn, recording.PieceBytes)}
	if err := s.request(channels); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the instance in %s does not record: %w", dir, err)
	}
	return s, nil
}

func (s *stream) request(channels []string) error {
	query := url.Values{"channel": channels}.Encode()
	if _, err := fmt.Fprintf(s, "POST %s?%s HTTP/1.1\r\nHost: localhost\r\n\r\n", recording.Route, query); err != nil {
		return err
	}
	response, err := http.ReadResponse(s.entries, nil) //nolint:bodyclose // the body is the connection
	if err == nil && response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return errors.New(strings.TrimSpace(string(reason)))
	}
	return err
}

func metadata(offer *recording.Offer) map[string]string {
	manifest, _ := json.Marshal(offer.Manifest) // both came as JSON
	frames, _ := json.Marshal(offer.FrameTree)
	return map[string]string{"manifest": string(manifest), "frame_tree": string(frames)}
}
