package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/awp-edge/awp-edge/hal"
)

// device is the driver and options keys of an [[arm]], a [[camera]] or a [[sensor]].
type device[D any] struct {
	table   *table
	name    string
	driver  D
	found   bool
	options hal.Options
}

func readDevice[D any](t *table, drivers map[string]D, simulate bool) device[D] {
	d := device[D]{table: t, name: t.text("driver", "")}
	options := get(t, "options", "a table", nil, as[map[string]any])
	if simulate && d.name != simDriver {
		d.name, options = simDriver, nil
	}
	if d.driver, d.found = drivers[d.name]; !d.found {
		t.fail("driver", "must be one of %s, not %q", strings.Join(slices.Sorted(maps.Keys(drivers)), ", "), d.name)
	}
	if len(options) > 0 {
		text, err := toml.Marshal(options)
		d.options = hal.Options(text)
		d.blame(err)
	}
	return d
}

// blame records a driver's complaints, each on the line of the option at fault.
func (d *device[D]) blame(err error) {
	var (
		unknown   *toml.StrictMissingError
		joined    interface{ Unwrap() []error }
		malformed *toml.DecodeError
		refused   *hal.OptionError
	)
	switch {
	case err == nil:
	case errors.As(err, &joined) && (!errors.As(err, &unknown) || any(joined) != any(unknown)):
		for _, one := range joined.Unwrap() {
			d.blame(one)
		}
	case unknown != nil:
		for _, one := range unknown.Errors {
			d.failOption(one.Key(), "unknown key for driver "+d.name)
		}
	case errors.As(err, &refused):
		d.failOption(strings.Split(refused.Key, "."), refused.Problem)
	case errors.As(err, &malformed):
		d.failOption(malformed.Key(), strings.TrimPrefix(malformed.Error(), "toml: "))
	default:
		d.table.fail("driver", "%s: %v", d.name, err)
	}
}

func (d *device[D]) failOption(keys []string, problem string) {
	t := d.table
	at, path := t.placeOf("options"), t.path+"options"
	for _, key := range keys {
		path += "." + bareKey(key)
		if inner := at.keys[key]; inner != nil {
			at = inner
		}
	}
	t.mistakes = append(t.mistakes, Mistake{t.file, at.line, path, problem})
}
