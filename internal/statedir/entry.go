package statedir

import (
	"fmt"
	"os"
)

// Entry is a path and the file that it once led to. Keep that file open or bound, or another may get its inode.
type Entry struct {
	path string
	file os.FileInfo
}

// Note remembers what a path leads to now.
func Note(path string) (Entry, error) {
	file, err := os.Stat(path)
	return Entry{path, file}, err
}

// Check fails if the path no longer leads to the file.
func (e Entry) Check() error {
	if now, err := os.Stat(e.path); err != nil || !os.SameFile(now, e.file) {
		return fmt.Errorf("%s was removed or replaced", e.path)
	}
	return nil
}
