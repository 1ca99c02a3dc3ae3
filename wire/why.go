package wire

// MethodWhy asks what the session's embodiments are doing or, if nothing, why: no params, WhyResult.
// It is no sign of life. A world that answers it has this name among its manifest's extensions.
const MethodWhy = "x-awpedge.why"

// WhyResult has an answer for each of the session's embodiments, or for all if it is an observer.
type WhyResult struct {
	Why []Answer `json:"why"`
}

// Answer says what an embodiment is doing or, if nothing, why.
type Answer struct {
	Embodiment string `json:"embodiment"`
	Moving     bool   `json:"moving"`
	Text       string `json:"text"`
}
