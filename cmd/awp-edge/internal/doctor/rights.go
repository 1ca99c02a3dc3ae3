package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/devnode"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

const (
	// servoPriority is the configuration's default.
	servoPriority = 80
	// minSharedBytes holds a few frames of a linked camera.
	minSharedBytes = 32 << 20
)

func refused(check string, r rt.Refusal) Finding {
	return Finding{check, Problem, fmt.Sprintf("%s is refused (%s)", r.Setting, r.Reason), r.Remedy}
}

// priority asks as the servo does, since limits, capabilities and control groups all have a say.
func priority() Finding {
	const check = "real-time priority"
	if grant := rt.Go(rt.Thread{Priority: servoPriority}, func() {}); len(grant.Refused) > 0 {
		return refused(check, grant.Refused[0])
	}
	return Finding{check, OK, fmt.Sprintf("SCHED_FIFO %d is granted", servoPriority), ""}
}

func lockedMemory() Finding {
	const check = "locked memory"
	if refusals := rt.LockMemory(); len(refusals) > 0 {
		return refused(check, refusals[0])
	}
	_ = unix.Munlockall()
	return Finding{check, OK, "granted", ""}
}

func sharedMemory(dir string) Finding {
	const check, fix = "shared memory", "mount a larger tmpfs there: `sudo mount -o remount,size=256M /dev/shm`, or docker `--shm-size 256m`"
	var space unix.Statfs_t
	if err := errors.Join(unix.Statfs(dir, &space), unix.Access(dir, unix.W_OK)); err != nil {
		return Finding{check, Advice, dir + " is not writable, which linked controllers and sensors need", fix}
	}
	free := space.Bavail * uint64(space.Bsize)
	text := fmt.Sprintf("%d MiB free in %s, which only linked controllers and sensors use", free>>20, dir)
	if free < minSharedBytes {
		return Finding{check, Advice, text, fix}
	}
	return Finding{check, OK, text, ""}
}

func devices(dev string) (findings []Finding) {
	const check = "devices"
	for _, pattern := range []string{"ttyACM*", "ttyUSB*", "video*"} {
		paths, _ := filepath.Glob(filepath.Join(dev, pattern))
		for _, path := range paths {
			if err := unix.Access(path, unix.R_OK|unix.W_OK); err != nil {
				findings = append(findings, Finding{check, Problem, "cannot use " + path, devnode.Explain(path, dev, err).Error()})
			} else {
				findings = append(findings, Finding{check, OK, path + " may be read and written", ""})
			}
		}
	}
	if len(findings) == 0 {
		return []Finding{{check, OK, "no USB serial port or camera is plugged in", ""}}
	}
	return findings
}

func tracing() Finding {
	const check = "eBPF"
	tracer, err := schedtrace.Start([]int{os.Getpid()}, schedtrace.Handler{})
	if unavailable, ok := errors.AsType[*schedtrace.Unavailable](err); ok {
		return Finding{check, Advice, "`awp-edge trace`, and nothing else, needs " + unavailable.Missing, unavailable.Remedy}
	} else if err != nil {
		return Finding{check, Advice, err.Error(), "run `awp-edge trace` outside any sandbox"}
	}
	_ = tracer.Close()
	return Finding{check, OK, "`awp-edge trace` can run", ""}
}
