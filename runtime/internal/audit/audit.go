// Package audit writes each session's audit log; internal/auditlog reads it.
//
// Callers only push onto a bounded lock-free queue. One goroutine redacts, chains
// and writes. When it falls behind or the disk fails, records are dropped and
// counted, and a gap record stands where they would have been.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/internal/status"
)

// Defaults for the zero fields of a Config.
const (
	DefaultBudgetBytes = 1 << 30
	DefaultQueueBytes  = 32 << 20
)

// Config is the log's policy.
type Config struct {
	Dir string
	// Payloads keeps each frame whole, which makes each log a replay bundle unless the world has NoSnapshots.
	Payloads, NoSnapshots bool
	// Summary makes one record of each run of frames.
	Summary bool
	// BudgetBytes bounds all logs together. The oldest files go first.
	BudgetBytes int64
	// Retention is the age at which a file is deleted. Zero keeps files until the budget needs their room.
	Retention time.Duration
	// RedactPaths are JSON pointers, relative to a message's params or result.
	RedactPaths []string
	// QueueBytes bounds the records that wait for the disk. One session gets half at most.
	QueueBytes int64
	Logger     zerolog.Logger

	createFile func(path string) (file, error) // a test's failing disk
}

// Log is the audit directory. Its methods, and a Session's, are safe for concurrent use.
type Log struct {
	config   Config
	redactor redactor

	// newest heads the queue, which is a stack that the writer takes whole and reverses.
	newest      atomic.Pointer[entry]
	queuedBytes atomic.Int64
	hashJobs    chan hashJob

	records, lost, omitted, writeErrors, deleted atomic.Uint64
	diskBytes                                    atomic.Int64

	opened   chan struct{} // wakes a writer that had no session
	stopping context.Context
	stop     context.CancelFunc
	stopped  chan struct{}
}

// Open makes the directory if need be and starts the writer.
func Open(config Config) (*Log, error) {
	config.BudgetBytes = cmp.Or(config.BudgetBytes, DefaultBudgetBytes)
	config.QueueBytes = cmp.Or(config.QueueBytes, DefaultQueueBytes)
	if config.createFile == nil {
		config.createFile = createFile
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("audit directory: %w", err)
	}
	redactor, err := newRedactor(config.RedactPaths)
	if err != nil {
		return nil, err
	}
	l := &Log{
		redactor: redactor,
		config:   config,
		hashJobs: make(chan hashJob),
		opened:   make(chan struct{}, 1),
		stopped:  make(chan struct{}),
	}
	w, err := newWriter(l)
	if err != nil {
		return nil, err
	}
	l.stopping, l.stop = context.WithCancel(context.Background())
	for range hashers {
		go l.runHasher()
	}
	go w.run()
	return l, nil
}

// Close writes what is queued and ends every session's file. It gives up on a hung disk when ctx ends.
func (l *Log) Close(ctx context.Context) error {
	l.stop()
	select {
	case <-l.stopped:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("audit log: %d bytes were not written: %w", l.queuedBytes.Load(), ctx.Err())
	}
}

// Redact gives a message as the log would hold it, which is always JSON.
func (l *Log) Redact(message []byte) []byte {
	body, _ := l.redactor.appendBody(nil, &entry{kind: auditlog.KindMessage, data: message})
	return body
}

// Stats never blocks.
func (l *Log) Stats() status.Audit {
	return status.Audit{
		Records:         l.records.Load(),
		LostRecords:     l.lost.Load(),
		OmittedPayloads: l.omitted.Load(),
		WriteErrors:     l.writeErrors.Load(),
		DeletedFiles:    l.deleted.Load(),
		QueuedBytes:     l.queuedBytes.Load(),
		DiskBytes:       l.diskBytes.Load(),
	}
}
