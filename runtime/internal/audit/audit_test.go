package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/wire"
)

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, config Config) *Log {
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	log := must(Open(config))
	t.Cleanup(func() { _ = log.Close(context.Background()) })
	return log
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// finish closes the log and reads session s.
func finish(t *testing.T, log *Log) (auditlog.Report, []auditlog.Record) {
	t.Helper()
	if err := log.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(log.config.Dir, "s.jsonl")
	report := must(auditlog.Verify(path))
	if !report.Intact || !report.Ended {
		t.Fatalf("%+v: %v", report, report.Damage)
	}
	reader := must(auditlog.Open(path))
	defer reader.Close()
	var records []auditlog.Record
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return report, records
		}
		records = append(records, must(record, err))
	}
}

func TestRedaction(t *testing.T) {
	secret := auditlog.Redacted([]byte("hush"))
	deep := strings.Repeat("[", 101) + strings.Repeat("]", 101)
	unparsed := func(text string) string {
		return fmt.Sprintf(`{"bytes":%d,"sha256":"%x"}`, len(text), sha256.Sum256([]byte(text)))
	}
	cases := [][2]string{
		{`{"result":{"session_token":"hush","n":9007199254740993}}`, `{"result":{"n":9007199254740993,"session_token":"` + secret + `"}}`},
		{`{"a":[{"Transfer_\u0074oken":"hush"}]}`, `{"a":[{"Transfer_token":"` + secret + `"}]}`},
		{`{"session_token":"hush","session_token":"hush"}`, `{"session_token":"` + secret + `"}`},
		{`["Bearer x","bearer of news"]`, `["` + auditlog.Redacted([]byte("Bearer x")) + `","bearer of news"]`},
		{`{"params":{"task":{"a/b":["x","hush"]}}}`, `{"params":{"task":{"a/b":["x","` + secret + `"]}}}`},
		{`{"params":{"token":"hush"}}`, `{"params":{"token":"` + secret + `"}}`},
		{"{\n\"a\": \"é\u0085😀<\xff\"}", `{"a":"\u00e9\u0085\ud83d\ude00<\ufffd"}`},
		{`{"session_token":"hush"`, unparsed(`{"session_token":"hush"`)},
		{deep, unparsed(deep)},
	}
	for _, paths := range [][]string{{"/task/a~1b/1", "/token"}, nil} {
		log := open(t, Config{RedactPaths: paths})
		s := log.Begin("s", map[string]string{"session_token": "hush"})
		for _, c := range cases {
			s.Message(1, FromAgent, []byte(c[0]))
		}
		_, records := finish(t, log)
		if want := `{"session_token":"` + secret + `"}`; string(records[0].Body) != want {
			t.Errorf("header %s", records[0].Body)
		}
		for i, c := range cases {
			if paths == nil && strings.Contains(c[0], "task") {
				c[1] = c[0]
			}
			if got := string(records[i+1].Body); got != c[1] {
				t.Errorf("paths %v: %s became %s, want %s", paths, c[0], got, c[1])
			}
		}
	}
}

func TestReplayBundleKeepsPayloadsAndSnapshots(t *testing.T) {
	log := open(t, Config{Payloads: true})
	s := log.Begin("s", nil)
	s.Snapshot(0, "snap", true, []byte("state"))
	payload, released := bytes.Repeat([]byte{7}, 100_000), make(chan struct{})
	digest := log.DigestLent(payload, func() { close(released) })
	s.Frame(5, FromWorld, Frame{Header: wire.Frame{ChannelID: 2, Seq: 3, Has: wire.HasTick, Tick: 4}, Channel: `c"é`, Binding: "ws", Digest: digest})
	<-released
	clear(payload)
	report, records := finish(t, log)
	var snapshot auditlog.Snapshot
	var frame auditlog.Frame
	if err := errors.Join(json.Unmarshal(records[1].Body, &snapshot), json.Unmarshal(records[2].Body, &frame)); err != nil {
		t.Fatal(err)
	}
	if report.Class != auditlog.ClassReplayBundle || string(snapshot.State) != "state" || snapshot.Token != auditlog.Redacted([]byte("snap")) {
		t.Errorf("%+v %+v", report, snapshot)
	}
	if frame.Channel != `c"é` || *frame.Tick != 4 || frame.SendTimeNS != nil || bytes.Count(frame.Payload, []byte{7}) != 100_000 {
		t.Errorf("%.300s", records[2].Body)
	}
}

// badDisk hangs while its lock is held, and while full writes half of what it is given.
type badDisk struct {
	hang sync.Mutex
	full atomic.Bool
}

type badFile struct {
	file
	disk *badDisk
}

func (d *badDisk) create(path string) (file, error) {
	f, err := createFile(path)
	return badFile{f, d}, err
}

func (f badFile) WriteAt(data []byte, offset int64) (int, error) {
	f.disk.hang.Lock()
	defer f.disk.hang.Unlock()
	if f.disk.full.Load() {
		n, _ := f.file.WriteAt(data[:len(data)/2], offset)
		return n, syscall.ENOSPC
	}
	return f.file.WriteAt(data, offset)
}

func TestHungDiskDelaysNobodyAndEveryLossIsCounted(t *testing.T) {
	disk := new(badDisk)
	disk.hang.Lock()
	log := open(t, Config{QueueBytes: 256 << 10, createFile: disk.create})
	s := log.Begin("s", nil)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 5000 {
				s.Message(1, FromAgent, []byte(ping))
			}
		})
	}
	callers.Wait()
	if queued := log.Stats().QueuedBytes; queued > 256<<10 {
		t.Errorf("%d bytes are queued", queued)
	}
	s.Close(2)
	disk.hang.Unlock()
	report, _ := finish(t, log)
	if report.LostRecords == 0 || uint64(report.Messages)+report.LostRecords != 20_000 || log.Stats().LostRecords != report.LostRecords {
		t.Errorf("%+v %+v", report, log.Stats())
	}
}

func TestFullDiskLeavesAGapEvenAfterTheSessionClosed(t *testing.T) {
	for _, written := range []uint64{0, 3} {
		disk := new(badDisk)
		disk.full.Store(written == 0)
		log := open(t, Config{createFile: disk.create})
		s := log.Begin("s", nil)
		for range written {
			s.Message(1, FromAgent, []byte(ping))
		}
		eventually(t, "the first records", func() bool { return log.Stats().Records == written })
		disk.full.Store(true)
		for range 10 {
			s.Message(2, FromAgent, []byte(ping))
		}
		s.Close(3)
		eventually(t, "the loss", func() bool { return log.Stats().LostRecords == 10 })
		disk.full.Store(false)
		if report, _ := finish(t, log); uint64(report.Messages) != written || report.LostRecords != 10 {
			t.Errorf("%+v", report)
		}
	}
}

func TestBundleGivesUpPayloadsBeforeRecords(t *testing.T) {
	log := open(t, Config{Payloads: true, QueueBytes: 1 << 20})
	log.Begin("s", nil).Frame(1, FromWorld, Frame{Digest: log.Digest(make([]byte, 1<<20))})
	if report, _ := finish(t, log); report.Frames != 1 || report.OmittedPayloads != 1 || report.Gaps != 0 {
		t.Errorf("%+v", report)
	}
}

func TestLongSessionsStayWithinTheBudget(t *testing.T) {
	const budget = 200 << 10
	log := open(t, Config{BudgetBytes: budget})
	for i := range 12 {
		s := log.Begin(fmt.Sprint("s", i), nil)
		for range 600 {
			s.Message(1, FromAgent, []byte(ping))
		}
	}
	s := log.Begin("long", nil)
	for range 5000 {
		s.Message(1, FromAgent, []byte(ping))
	}
	_ = log.Close(context.Background())
	var total int64
	for _, entry := range must(os.ReadDir(log.config.Dir)) {
		total += must(entry.Info()).Size()
	}
	parts := must(filepath.Glob(filepath.Join(log.config.Dir, "long*")))
	report := must(auditlog.Verify(parts[0]))
	if total > budget || total != log.Stats().DiskBytes || !report.Intact || !report.Ended || report.FirstPart < 2 || len(report.Files) != len(parts) || len(parts) < 2 {
		t.Errorf("%d bytes, %+v, %+v", total, log.Stats(), report)
	}
}

func TestRetentionDeletesOldLogsAndALiveSessionsPast(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"old.jsonl", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	log := open(t, Config{Dir: dir, Retention: 100 * time.Millisecond})
	log.Begin("s", nil)
	exists := func(pattern string) bool { return len(must(filepath.Glob(filepath.Join(dir, pattern)))) > 0 }
	eventually(t, "deletion", func() bool { return exists("s.part*") && !exists("old.jsonl") && !exists("s.jsonl") })
	if !exists("notes.txt") {
		t.Error("a file that is no log was deleted")
	}
}

func TestEveryCutVerifiesAndEveryAlterationShows(t *testing.T) {
	log := open(t, Config{})
	s := log.Begin("s", nil)
	s.Message(1, FromAgent, []byte(ping))
	s.Frame(2, FromAgent, Frame{Digest: log.Digest([]byte("x"))})
	whole, _ := finish(t, log)
	data, path := must(os.ReadFile(whole.Files[0])), filepath.Join(t.TempDir(), "copy.jsonl")
	verify := func(data []byte) auditlog.Report {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return must(auditlog.Verify(path))
	}
	for cut := bytes.IndexByte(data, '\n'); cut < len(data)-1; cut++ {
		if r := verify(data[:cut]); !r.Intact || r.Ended || r.Records != bytes.Count(data[:cut+1], []byte("\n")) {
			t.Fatalf("cut at %d: %+v", cut, r)
		}
	}
	for i := range data {
		altered := bytes.Clone(data)
		altered[i] ^= 1
		if r := verify(altered); r.Intact && r.LastHash == whole.LastHash {
			t.Fatalf("byte %d was changed unnoticed", i)
		}
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	if r := verify(bytes.Join([][]byte{lines[0], lines[2], lines[3]}, nil)); r.Intact || r.Damage.Line != 2 {
		t.Errorf("a removed line: %+v", r)
	}
	if r := verify(append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)); !r.Intact || r.LastHash != whole.LastHash {
		t.Errorf("saved on Windows: %+v", r)
	}
}

// BenchmarkFrameRecord covers hashing a joint state, queueing, chaining and writing.
func BenchmarkFrameRecord(b *testing.B) {
	log := open(b, Config{QueueBytes: 1 << 40})
	s, payload := log.Begin("s", nil), make([]byte, 296)
	for i := range b.N {
		s.Frame(int64(i), FromWorld, Frame{Header: wire.Frame{Seq: uint64(i)}, Channel: "joints", Binding: "shm", Digest: log.Digest(payload)})
	}
	_ = log.Close(context.Background())
	b.ReportMetric(float64(log.Stats().DiskBytes)/float64(b.N), "B/record")
}
