package hal

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Options is a driver's own table of the configuration, as TOML.
type Options string

// Decode fills a struct with toml tags. A key that the struct lacks is an error.
func (o Options) Decode(into any) error {
	return toml.NewDecoder(strings.NewReader(string(o))).DisallowUnknownFields().Decode(into)
}

// OptionError blames one key of a driver's options, so that the message can name its line.
type OptionError struct {
	Key     string
	Problem string
}

func (e *OptionError) Error() string { return e.Key + ": " + e.Problem }
