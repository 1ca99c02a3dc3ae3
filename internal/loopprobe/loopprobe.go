// Package loopprobe lets the benchmarks time a real servo, which they cannot import.
// They start a process in Role, which any program that serves arms can play.
package loopprobe

// Role reads a Request as JSON from standard input, and writes a Result to standard output.
const Role = "loop-probe"

// Request asks for ticks of the built-in arm while it follows a stream of setpoints.
type Request struct {
	Ticks       int
	Priority    int
	EarlyWakeNS int64
}

// Result holds how late each tick began, and the real-time settings that were refused.
type Result struct {
	LatenessNS []int64
	Refused    []string
}
