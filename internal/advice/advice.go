// Package advice words the protocol's refusals and failures for a person: the cause first, and then what to do.
package advice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/wire"
)

// Release says how an e-stop ends.
const Release = "an operator releases it with `awp-edge estop --release`"

const (
	tryLater   = "try again in a moment"
	stayInside = "ask for a motion inside the limits, which `awp-edge check` lists"
	fixParams  = "correct the action's parameters"
	freshFrame = "read a fresh frame just before acting"
)

// words has a cause only where the world's detail may lack one, and a remedy for a detail that has none.
type words struct{ cause, remedy string }

// known is by an error's name, or by the reason in an action's status.
var known = map[string]words{
	wire.CodeInvalidParams.String():    {remedy: "correct the request"},
	wire.CodeParamsInvalid.String():    {remedy: fixParams},
	wire.CodeBusy.String():             {remedy: tryLater},
	wire.CodeQueueFull.String():        {remedy: "send fewer actions, or let each replace the last"},
	wire.CodeActionIDConflict.String(): {remedy: "give each action an id of its own"},
	wire.CodeEStopActive.String():      {remedy: Release},
	wire.CodeStaleIntent.String():      {remedy: freshFrame},
	wire.CodeForbidden.String():        {remedy: "connect with the agent's token, and ask for this embodiment and action"},
	wire.CodeEnvelopeExceeded.String(): {remedy: stayInside},

	string(wire.ReasonParamsInvalid):    {remedy: fixParams},
	string(wire.ReasonEnvelope):         {remedy: "see that nothing is in the way, and " + stayInside},
	string(wire.ReasonApprovalDenied):   {"an operator denied it", "ask the operator why"},
	string(wire.ReasonApprovalTimeout):  {"no operator decided in time", "have one watch the console, and submit it again"},
	string(wire.ReasonDeadlineExceeded): {"its deadline passed", "give it more time, or a shorter way"},
	string(wire.ReasonStaleIntent):      {"the observation that it relied on grew too old", freshFrame},
	string(wire.ReasonEStop):            {"the e-stop is engaged", Release},
	string(wire.ReasonWatchdog):         {"setpoints stopped coming", "start a new stream, and warm a model up before it"},
	string(wire.ReasonConnectionLost):   {"the policy fell silent", "have it read frames, wait or call keep_alive() while an action runs"},
	string(wire.ReasonSafeState):        {"the robot was stopped before it began", "submit it again"},
	string(wire.ReasonAbortFailed):      {remedy: "look at the robot before you go on"},
	string(wire.ReasonWorldError):       {remedy: "remove the cause, and start a new action"},
}

// quoting are those whose detail ends in a person's or a driver's own words.
var quoting = []string{wire.CodeEStopActive.String(), string(wire.ReasonEStop), string(wire.ReasonApprovalDenied)}

// For returns the cause of a refusal or failure, and what to do about it, if anything is known.
// Why is the error's name or the status's reason, and detail is what the world said with it.
// One name covers many causes, so a detail may end in a remedy of its own, after a semicolon.
func For(why, detail string) (cause, remedy string) {
	w := known[why]
	if i := strings.LastIndex(detail, "; "); i > 0 && !slices.Contains(quoting, why) {
		return detail[:i], detail[i+len("; "):]
	}
	if strings.Contains(detail, w.cause) {
		w.cause = ""
	}
	if strings.Contains(detail, w.remedy) {
		w.remedy = ""
	}
	return cmp.Or(Join(": ", w.cause, detail), strings.ReplaceAll(why, "_", " ")), w.remedy
}

// Join leaves out the empty parts.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
