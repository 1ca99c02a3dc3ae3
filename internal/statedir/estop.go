package statedir

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// estopRecord exists while a simulated robot's e-stop is engaged, and holds the reason if that is known.
// Only its existence counts, so a torn write loses nothing but the reason.
func (d Dir) estopRecord() string { return d.join("operator", "estop") }

// RecordedEStop reports an e-stop that no operator has released. A record that cannot be read counts as one.
func (d Dir) RecordedEStop() (reason string, engaged bool) {
	text, err := os.ReadFile(d.estopRecord())
	return strings.TrimSpace(string(text)), !errors.Is(err, fs.ErrNotExist)
}

// RecordEStop keeps an earlier record as it is. It returns once the disk has the record.
func (d Dir) RecordEStop(reason string) error {
	record, err := os.OpenFile(d.estopRecord(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = record.WriteString(reason + "\n")
	err = errors.Join(err, record.Sync(), record.Close())
	parent, failure := os.Open(d.Operator())
	if failure != nil {
		return errors.Join(err, failure)
	}
	return errors.Join(err, parent.Sync(), parent.Close())
}

// ForgetEStop removes the record, if there is one.
func (d Dir) ForgetEStop() error {
	if err := os.Remove(d.estopRecord()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
