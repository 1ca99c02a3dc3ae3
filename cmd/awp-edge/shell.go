package main

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes a path for a command that the user is told to run.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
