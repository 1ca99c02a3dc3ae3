package wire

// MethodEpisode marks the start or end of an episode in recordings: Episode, EpisodeResult.
const MethodEpisode = "x-awpedge.episode"

// Outcome is how an episode ended.
type Outcome string

// The outcomes.
const (
	OutcomeSuccess Outcome = "success"
	OutcomeFailure Outcome = "failure"
	OutcomeDiscard Outcome = "discard"
	// OutcomeInterrupted is the world's own, for an episode whose session closed.
	OutcomeInterrupted Outcome = "interrupted"
)

// Episode starts one if it has a task, and ends one if it has an outcome.
type Episode struct {
	Task    string  `json:"task,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
}

// EpisodeResult says whether a recorder got the mark.
type EpisodeResult struct {
	Recorded bool `json:"recorded"`
}
