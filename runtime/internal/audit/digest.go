package audit

import (
	"crypto/sha256"
	"sync"
)

const (
	// smallPayloadBytes hash faster than a goroutine wakes.
	smallPayloadBytes = 8 << 10
	hashers           = 2
)

// Digest stands for one payload in the logs of any number of sessions.
type Digest struct {
	hash    *payloadHash
	payload []byte // a copy, in a replay bundle
}

type payloadHash struct {
	pending sync.WaitGroup
	sum     [sha256.Size]byte
	bytes   int
}

type hashJob struct {
	hash    *payloadHash
	payload []byte
	release func()
}

// Digest hashes a payload before it returns.
func (l *Log) Digest(payload []byte) *Digest {
	digest := l.newDigest(payload)
	digest.hash.sum = sha256.Sum256(payload)
	return digest
}

// DigestLent hashes a payload that stays unchanged until it calls release. A large one is
// hashed in the background, unless the hashers are busy: the caller is then held to their pace.
func (l *Log) DigestLent(payload []byte, release func()) *Digest {
	job := hashJob{payload: payload, release: release}
	digest := l.newDigest(payload)
	job.hash = digest.hash
	job.hash.pending.Add(1)
	if len(payload) > smallPayloadBytes {
		select {
		case l.hashJobs <- job:
			return digest
		default:
		}
	}
	job.run()
	return digest
}

func (l *Log) newDigest(payload []byte) *Digest {
	digest := &Digest{hash: &payloadHash{bytes: len(payload)}}
	if l.config.Payloads {
		digest.payload = append([]byte{}, payload...)
	}
	return digest
}

func (job hashJob) run() {
	job.hash.sum = sha256.Sum256(job.payload)
	job.hash.pending.Done()
	job.release()
}

func (l *Log) runHasher() {
	for {
		select {
		case job := <-l.hashJobs:
			job.run()
		case <-l.stopping.Done():
			return
		}
	}
}
