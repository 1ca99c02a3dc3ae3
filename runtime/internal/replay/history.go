package replay

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/wire"
)

// history holds each action's statuses, by its id.
type history map[string][]wire.ActionStatus

// add takes the status from a notification or a response that has one.
func (h history) add(message *wire.Message) {
	body := message.Result
	if message.Method == wire.MethodActionStatus {
		body = message.Params
	}
	var status wire.ActionStatus
	if json.Unmarshal(body, &status) == nil && status.ActionID != "" && status.State != "" {
		h[status.ActionID] = append(h[status.ActionID], status)
	}
}

// states lists an action's transitions once each, however often they were told.
func (h history) states(actionID string) (states []string) {
	statuses := h[actionID]
	slices.SortStableFunc(statuses, func(a, b wire.ActionStatus) int { return cmp.Compare(a.StatusSeq, b.StatusSeq) })
	for _, status := range statuses {
		states = append(states, strings.TrimSpace(string(status.State)+" "+string(status.Reason)))
	}
	return slices.Compact(states)
}

// beforeHangUp leaves out the transitions that no call caused.
func beforeHangUp(states []string) []string {
	return slices.DeleteFunc(states, func(state string) bool {
		return strings.HasSuffix(state, string(wire.ReasonConnectionLost)) || strings.HasSuffix(state, string(wire.ReasonSessionClosed))
	})
}
