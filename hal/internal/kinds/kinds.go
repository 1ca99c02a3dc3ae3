// Package kinds reads the option "takes" of the drivers that can stand for any device.
package kinds

import (
	"math/bits"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
)

// names are in the order of hal.Kinds' bits.
var names = []string{"position", "impedance", "velocity"}

// Read gives the kinds that an option lists. Without it, a base takes velocities and an arm the fallback.
func Read(takes []string, config hal.ArmConfig, fallback hal.Kinds) (kinds hal.Kinds, err error) {
	if config.Base {
		fallback = hal.Velocities
	}
	if takes == nil {
		return fallback, nil
	}
	for _, name := range takes {
		if bit := slices.Index(names, name); bit >= 0 {
			kinds |= 1 << bit
		}
	}
	if kinds == 0 || bits.OnesCount8(uint8(kinds)) != len(takes) {
		return fallback, &hal.OptionError{Key: "takes", Problem: `must list one or more of "position", "impedance" and "velocity", each once`}
	}
	return kinds, nil
}

// Names spells kinds as the option does.
func Names(kinds hal.Kinds) (listed []string) {
	for bit, name := range names {
		if kinds&(1<<bit) != 0 {
			listed = append(listed, name)
		}
	}
	return listed
}
