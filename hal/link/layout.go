package link

import (
	"hash/fnv"
	"sync/atomic"
	"unsafe"

	"github.com/awp-edge/awp-edge/hal"
)

const (
	magic         = 'A' | 'W'<<8 | 'P'<<16 | 'L'<<24
	layoutVersion = 1

	armKind, cameraKind    = 1, 2
	rgb8Format, jpegFormat = 1, 2

	pageBytes = 4096
	slotBytes = 1536

	runtimeLockByte, deviceLockByte = 0, 1
)

// page is the start of a link. All zeros is a valid, empty link, so either side may make it.
type page struct {
	identity                atomic.Uint64 // magic, version and kind
	deviceBell, runtimeBell bell
	reset                   resetWords
	_                       [88]byte
	toDevice, toRuntime     [slotBytes]byte
}

type loanRecord struct {
	id                    uint64 // never used twice; zero takes the pool away
	timeNS                int64
	poolInode             uint64
	offset, room          uint64
	width, height, format uint32
	_                     uint32
}

type pictureRecord struct {
	loan       uint64
	capturedNS int64
	bytes      uint64
}

// Each element compiles only while its index is zero.
var _ = [...]struct{}{
	zero[unsafe.Offsetof(page{}.deviceBell)-8],
	zero[unsafe.Offsetof(page{}.runtimeBell)-12],
	zero[unsafe.Offsetof(page{}.reset)-16],
	zero[unsafe.Offsetof(page{}.toDevice)-128],
	zero[unsafe.Offsetof(page{}.toRuntime)-1664],
	zero[unsafe.Offsetof(loanRecord{}.width)-40],
	zero[unsafe.Sizeof(loanRecord{})-56],
	zero[unsafe.Sizeof(pictureRecord{})-24],
}

var zero [1]struct{}

// fingerprint is 64-bit FNV-1a over the joints' names in order, each with a zero byte after it.
func fingerprint(joints []hal.Joint) uint64 {
	hash := fnv.New64a()
	for _, joint := range joints {
		hash.Write([]byte(joint.Name + "\x00"))
	}
	return hash.Sum64()
}
