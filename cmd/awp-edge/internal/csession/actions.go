package csession

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/wire"
)

// rememberedActions is how many later submissions an ended action outlasts.
const rememberedActions = 1024

// actionTable numbers the actions from 1.
type actionTable struct {
	mu       sync.Mutex
	last     int
	byNumber map[int]*client.Action
}

func (t *actionTable) add(action *client.Action) (number string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byNumber == nil {
		t.byNumber = map[int]*client.Action{}
	}
	t.last++
	t.byNumber[t.last] = action
	if t.last%rememberedActions == 0 {
		maps.DeleteFunc(t.byNumber, func(n int, a *client.Action) bool { return n < t.last-rememberedActions && hasEnded(a) })
	}
	return strconv.Itoa(t.last)
}

func (t *actionTable) find(number string) (*client.Action, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n, _ := strconv.Atoi(number); t.byNumber[n] != nil {
		return t.byNumber[n], nil
	}
	return nil, fmt.Errorf("action %s never began, or ended more than %d submissions ago", number, rememberedActions)
}

func hasEnded(action *client.Action) bool {
	select {
	case <-action.Done():
		return true
	default:
		return false
	}
}

// begin runs a submission, unless a stop has come since it was asked for.
func (h *holder) begin(e *era, submit func(context.Context) (*client.Action, error)) ([]string, error) {
	e.submitting.RLock()
	defer e.submitting.RUnlock()
	action, err := submit(e.ctx)
	if e.ctx.Err() != nil {
		if err == nil {
			_ = action.Cancel(h.ctx) // the stop reports any failure
		}
		return nil, errStopped
	}
	if err != nil {
		return nil, err
	}
	return []string{h.actions.add(action)}, nil
}

// basis is the Go client's default: none before the first frame, or for an action that would go stale awaiting approval.
func (h *holder) basis(actionType, newestNS string) int64 {
	manifest := h.session.Load().Manifest()
	awaitsApproval := slices.ContainsFunc(manifest.ActionSchemas, func(a wire.ActionSchema) bool { return a.Type == actionType && a.RequiresApproval })
	if awaitsApproval && manifest.SafetyPolicy.Vendor[wire.VendorPrefix+"require_basis"] != true {
		return client.NoBasis
	}
	ns, _ := strconv.ParseInt(newestNS, 10, 64)
	return cmp.Or(ns, client.NoBasis)
}

// submit takes the type, params, embodiment, preemption, basis and the newest frame's time. It gives the action's number.
func (h *holder) submit(r request) ([]string, error) {
	basisNS, _ := strconv.ParseInt(r.args[4], 10, 64)
	request := client.Request{
		Type: r.args[0], Params: json.RawMessage(cmp.Or(r.args[1], "{}")), Embodiment: r.args[2],
		Preempt: wire.Preemption(r.args[3]), BasisNS: cmp.Or(basisNS, h.basis(r.args[0], r.args[5])),
	}
	return h.begin(r.era, func(ctx context.Context) (*client.Action, error) { return h.session.Load().Submit(ctx, request) })
}

// stream takes the embodiment, command channel, control, mode, a reliable stream's first seq, and the newest frame's time.
// It gives the action's number once that executes.
func (h *holder) stream(r request) ([]string, error) {
	session := h.session.Load()
	params := map[string]any{"control": r.args[2]}
	if mode := r.args[3]; mode != "" {
		params["mode"] = mode
	}
	if firstSeq := r.args[4]; firstSeq != "" {
		params["first_seq"] = json.Number(firstSeq)
	}
	actionType := streamType(session.Manifest(), r.args[1])
	request := client.Request{Type: actionType, Params: params, Embodiment: r.args[0], BasisNS: h.basis(actionType, r.args[5])}
	return h.begin(r.era, func(ctx context.Context) (*client.Action, error) {
		stream, err := session.Stream(ctx, request)
		if err != nil {
			return nil, err
		}
		go func() {
			<-stream.Done()
			h.page.Load().endings.Add(1)
		}()
		return stream.Action, nil
	})
}

// wait takes an action's number and the most nanoseconds to wait. It counts as one sign of life, however long it takes.
func (h *holder) wait(r request) ([]string, error) {
	action, err := h.actions.find(r.args[0])
	if err != nil {
		return nil, err
	}
	h.session.Load().KeepAlive()
	ns, _ := strconv.ParseInt(r.args[1], 10, 64)
	select {
	case <-action.Done():
	case <-time.After(time.Duration(ns)):
	}
	if !hasEnded(action) {
		return nil, errTimedOut
	}
	err = action.Wait(h.ctx)
	if ended := new(client.ActionError); errors.As(err, &ended) && (ended.Status.Reason == wire.ReasonCancelledByAgent || ended.Status.State == wire.Preempted) {
		return nil, fmt.Errorf("%w: %w", errStopped, err)
	}
	return nil, err
}

func (h *holder) cancel(r request) ([]string, error) {
	action, err := h.actions.find(r.args[0])
	if err != nil {
		return nil, err
	}
	defer h.page.Load().endings.Add(1) // before the answer, so that the very next setpoint is refused
	return nil, action.Cancel(h.ctx)
}

func (h *holder) stop(r request) ([]string, error) {
	err := h.session.Load().Stop(h.ctx)
	r.era.submitting.Lock()
	defer r.era.submitting.Unlock()
	return nil, err
}

func (h *holder) eStop(request) ([]string, error) { return nil, h.session.Load().EStop(h.ctx) }
