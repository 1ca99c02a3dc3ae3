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

const fetchTimeout = 10 * time.Second

// Fetch asks the instance in a state directory.
func Fetch(ctx context.Context, dir statedir.Dir) (*Document, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	response, err := dir.AskOperator(ctx, http.MethodGet, "/status")
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("no instance is running in %s: start one with `awp-edge run`, or name its directory with --state-dir", dir)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("the instance in %s belongs to another user: run this as that user, or with sudo", dir)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the gateway in %s does not answer: it is frozen, and `awp-edge estop` still reaches the servos", dir)
	case err != nil:
		return nil, fmt.Errorf("asking the instance in %s: %w", dir, err)
	}
	defer response.Body.Close()
	var document Document
	if err := json.NewDecoder(response.Body).Decode(&document); err != nil {
		return nil, fmt.Errorf("the status of the instance in %s (%s): %w", dir, response.Status, err)
	}
	return &document, nil
}
