package wire

import (
	"errors"
	"fmt"
)

// Code is a JSON-RPC or AWP error code.
type Code int

// The error codes.
const (
	CodeParseError     Code = -32700
	CodeInvalidRequest Code = -32600
	CodeMethodNotFound Code = -32601
	CodeInvalidParams  Code = -32602 // a method's params; CodeParamsInvalid is for an action's
	CodeInternalError  Code = -32603

	CodeVersionUnsupported    Code = 1001
	CodeMalformed             Code = 1002
	CodeEmbodimentUnavailable Code = 2001
	CodeTimeModelUnsupported  Code = 2002
	CodeSessionExpired        Code = 2003
	CodeSessionExists         Code = 2004
	CodeSessionUnknown        Code = 2005
	CodeIntegerRange          Code = 2006
	CodeChannelUnknown        Code = 2007
	CodeParamsInvalid         Code = 3001
	CodeBusy                  Code = 3002
	CodeQueueFull             Code = 3003
	CodeActionIDConflict      Code = 3004
	CodeEStopActive           Code = 3005
	CodeTickNotAuthorized     Code = 3006
	CodeStaleIntent           Code = 3007
	CodeActionUnknown         Code = 3008
	CodeTickMismatch          Code = 3009
	CodeForbidden             Code = 4001
	CodeEnvelopeExceeded      Code = 4002
	CodeApprovalDenied        Code = 4003
	CodeApprovalTimeout       Code = 4004
)

var codes = map[Code]struct {
	name      string
	retryable bool
}{
	CodeParseError:            {"Parse error", false},
	CodeInvalidRequest:        {"Invalid request", false},
	CodeMethodNotFound:        {"Method not found", false},
	CodeInvalidParams:         {"Invalid params", false},
	CodeInternalError:         {"Internal error", false},
	CodeVersionUnsupported:    {"AWP_VERSION_UNSUPPORTED", false},
	CodeMalformed:             {"AWP_MALFORMED", false},
	CodeEmbodimentUnavailable: {"AWP_EMBODIMENT_UNAVAILABLE", true},
	CodeTimeModelUnsupported:  {"AWP_TIME_MODEL_UNSUPPORTED", false},
	CodeSessionExpired:        {"AWP_SESSION_EXPIRED", false},
	CodeSessionExists:         {"AWP_SESSION_EXISTS", false},
	CodeSessionUnknown:        {"AWP_SESSION_UNKNOWN", false},
	CodeIntegerRange:          {"AWP_INTEGER_RANGE", false},
	CodeChannelUnknown:        {"AWP_CHANNEL_UNKNOWN", false},
	CodeParamsInvalid:         {"AWP_PARAMS_INVALID", false},
	CodeBusy:                  {"AWP_BUSY", true},
	CodeQueueFull:             {"AWP_QUEUE_FULL", true},
	CodeActionIDConflict:      {"AWP_ACTION_ID_CONFLICT", false},
	CodeEStopActive:           {"AWP_ESTOP_ACTIVE", true},
	CodeTickNotAuthorized:     {"AWP_TICK_NOT_AUTHORIZED", false},
	CodeStaleIntent:           {"AWP_STALE_INTENT", true},
	CodeActionUnknown:         {"AWP_ACTION_UNKNOWN", false},
	CodeTickMismatch:          {"AWP_TICK_MISMATCH", false},
	CodeForbidden:             {"AWP_FORBIDDEN", false},
	CodeEnvelopeExceeded:      {"AWP_ENVELOPE_EXCEEDED", false},
	CodeApprovalDenied:        {"AWP_APPROVAL_DENIED", false},
	CodeApprovalTimeout:       {"AWP_APPROVAL_TIMEOUT", true},
}

// String is the code's name in the protocol's registry.
func (c Code) String() string {
	if known, ok := codes[c]; ok {
		return known.name
	}
	return fmt.Sprintf("error %d", int(c))
}

// Error is the error object of a response.
type Error struct {
	Code    Code      `json:"code"`
	Message string    `json:"message"`
	Data    ErrorData `json:"data"`
}

// ErrorData tells the caller what went wrong and whether to try again.
type ErrorData struct {
	Retryable    bool   `json:"retryable"`
	RetryAfterMS int64  `json:"retry_after_ms,omitempty"`
	Detail       string `json:"detail,omitempty"`
	// Tick is the current tick, on CodeTickMismatch.
	Tick *uint64 `json:"tick,omitempty"`
}

// Errorf makes an error with the registry's name and retryability for the code.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: code.String(), Data: ErrorData{
		Retryable: codes[code].retryable,
		Detail:    fmt.Sprintf(format, args...),
	}}
}

func (e *Error) Error() string {
	if e.Data.Detail == "" {
		return e.Message
	}
	return e.Message + ": " + e.Data.Detail
}

// CodeOf is the code of the *Error in err's chain, or 0 if there is none.
func CodeOf(err error) Code {
	var protocolErr *Error
	if errors.As(err, &protocolErr) {
		return protocolErr.Code
	}
	return 0
}
