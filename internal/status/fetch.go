package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"syscall"
	"time"

	"github.com/awp-edge/awp-edge/internal/statedir"
)

const (
	fetchTimeout = 10 * time.Second
	statusRoute  = "/status" // the agents' socket has it too
)

// Fetch asks the instance in a state directory.
func Fetch(ctx context.Context, dir statedir.Dir) (*Document, error) {
	var document Document
	if err := FetchJSON(ctx, dir, statusRoute, &document); err != nil {
		return nil, err
	}
	return &document, nil
}

// FetchJSON reads any route of the operator socket.
func FetchJSON(ctx context.Context, dir statedir.Dir, route string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	response, err := dir.AskOperator(ctx, http.MethodGet, route)
	others := ""
	if errors.Is(err, fs.ErrPermission) && route == statusRoute {
		response, err = dir.AskAgent(ctx, route)
		others = " as one in network.agent_group,"
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("no instance is running in %s: start one with `awp-edge run`, or name its directory with --state-dir", dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the instance in %s belongs to another user: run this as that user,%s or with sudo", dir, others)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the gateway in %s does not answer: it is frozen, and `awp-edge estop` still reaches the servos", dir)
	case err != nil:
		return fmt.Errorf("asking the instance in %s: %w", dir, err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("%s of the instance in %s (%s): %w", route, dir, response.Status, err)
	}
	return nil
}
