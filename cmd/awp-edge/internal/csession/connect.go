package csession

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// page is awp_pulse of client/c/awp_policy_private.h. It spares the policy's loop any system call.
type page struct {
	alive   atomic.Uint32 // set by the policy with each frame, and cleared here
	endings atomic.Uint32 // rises when a stream has ended
}

// connect takes the state directory, the policy's name, its embodiments and whether it only observes, with the page's file.
// It gives the shm socket and the session's token.
func (h *holder) connect(r request) ([]string, error) {
	segment, err := shm.Map(r.files[len(r.files)-1], shm.ReadWrite)
	if err != nil {
		return nil, err
	}
	h.page.Store((*page)(unsafe.Pointer(&segment.Bytes()[0])))
	session, err := client.Connect(h.ctx, client.Options{
		StateDir: r.args[0], Name: r.args[1], Embodiments: strings.Fields(r.args[2]), Observer: r.args[3] != "",
		Binding: "inline", Modalities: []string{packed.FullStateModality},
	})
	if err != nil {
		return nil, err
	}
	h.session.Store(session)
	if session.Manifest().TimeModels[0] == wire.Lockstep {
		return nil, errors.New("the world runs in lockstep, and the C library only streams")
	}
	go h.relayPulse(session)
	socket, token, err := session.SharedMemory()
	return []string{socket, token}, err
}

// relayPulse feeds the world's watchdog only as the policy earns it. It also notices a dead policy
// whose socket a forked process keeps open.
func (h *holder) relayPulse(session *client.Session) {
	watchdog := time.Duration(session.Manifest().SafetyPolicy.SafeState.WatchdogMS) * time.Millisecond
	for range time.Tick(watchdog / 8) {
		if h.page.Load().alive.Swap(0) != 0 {
			session.KeepAlive()
		}
		if os.Getppid() != h.parent {
			h.hangUp()
		}
	}
}
