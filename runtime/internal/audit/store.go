package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
)

const (
	// A long session is cut into parts of this share of the budget, or of the retention.
	partsPerBudget    = 8
	partsPerRetention = 8
	// maxFiles bounds the directory, and this list of it, however short the sessions are.
	maxFiles = 10_000
)

type finishedFile struct {
	path string
	size int64
	// modified carries a monotonic reading for the files of this run, so a step of the wall clock deletes none.
	modified time.Time
}

// store keeps the directory within its budget and retention. It belongs to the writer.
type store struct {
	log        *Log
	finished   []finishedFile // oldest first
	batchBytes int

	toSync  chan file
	syncing sync.WaitGroup
}

func openStore(l *Log) (*store, error) {
	entries, err := os.ReadDir(l.config.Dir)
	if err != nil {
		return nil, fmt.Errorf("audit directory: %w", err)
	}
	s := &store{log: l, toSync: make(chan file, 16), batchBytes: int(min(batchBytes, l.config.BudgetBytes/partsPerBudget))}
	now := time.Now()
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || !strings.HasSuffix(entry.Name(), auditlog.Extension) {
			continue
		}
		age := max(now.Sub(info.ModTime()), 0)
		s.finished = append(s.finished, finishedFile{filepath.Join(l.config.Dir, entry.Name()), info.Size(), now.Add(-age)})
		l.diskBytes.Add(info.Size())
	}
	slices.SortStableFunc(s.finished, func(a, b finishedFile) int { return a.modified.Compare(b.modified) })
	s.syncing.Go(func() {
		for f := range s.toSync {
			if err := errors.Join(f.Sync(), f.Close()); err != nil {
				l.writeErrors.Add(1)
				l.config.Logger.Error().Err(err).Msg("an audit file may not have reached the disk")
			}
		}
	})
	return s, nil
}

func (s *store) partIsOver(c *chain) bool {
	config := &s.log.config
	return c.file != nil && (c.size >= config.BudgetBytes/partsPerBudget ||
		config.Retention > 0 && time.Since(c.created) >= config.Retention/partsPerRetention)
}

// retire takes over a chain's file. Syncing happens aside, since it can take seconds.
func (s *store) retire(c *chain) {
	if c.file == nil {
		return
	}
	select {
	case s.toSync <- c.file:
	default:
		_ = c.file.Close() // the kernel writes it back in its own time
	}
	s.finished = append(s.finished, finishedFile{c.path, c.size, time.Now()})
	c.file, c.size = nil, 0
}

// prune deletes finished files, oldest first, and reports whether the budget then holds.
func (s *store) prune() bool {
	config := &s.log.config
	overBudget := func() bool { return s.log.diskBytes.Load() > config.BudgetBytes }
	for len(s.finished) > 0 {
		oldest := s.finished[0]
		expired := config.Retention > 0 && time.Since(oldest.modified) > config.Retention
		if !expired && !overBudget() && len(s.finished) <= maxFiles {
			break
		}
		if err := os.Remove(oldest.path); err == nil {
			s.log.deleted.Add(1)
			config.Logger.Debug().Str("file", oldest.path).Bool("expired", expired).Msg("deleted an audit file")
		} else if !errors.Is(err, fs.ErrNotExist) {
			config.Logger.Error().Err(err).Msg("cannot delete an old audit file; it no longer counts against the budget")
		}
		s.log.diskBytes.Add(-oldest.size)
		s.finished = s.finished[1:]
	}
	return !overBudget()
}

func (s *store) close() {
	close(s.toSync)
	s.syncing.Wait()
}
