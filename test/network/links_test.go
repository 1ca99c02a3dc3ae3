// Package network_test runs the network bindings against bad links, stalled readers and other libraries' clients.
package network_test

import (
	"crypto/tls"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var networkBindings = []string{"webtransport", "webrtc", "grpc", "ws"}

const (
	// The camera makes 14 Mbit/s, so a queue for the narrow link would age by 0.85 s each second.
	narrowBitsPerSecond = 2_000_000
	watchTime           = 6 * time.Second
	maxAge              = 2 * time.Second
	maxGrowthBytes      = 64 << 20
)

// together runs subtests that mostly wait all at once, whatever -parallel says.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	running.Wait()
}

func TestBadLinks(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"lossy", "narrow"} {
		t.Run(fault, func(t *testing.T) {
			together(t, networkBindings, func(t *testing.T, binding string) {
				if !netns.Isolate(t) {
					return
				}
				link := netns.NewLink(t)
				instance, session := connectAcross(t, link, binding)
				if fault == "lossy" {
					link.Lose(2)
				} else {
					link.Narrow(narrowBitsPerSecond)
				}
				watch(t, instance, session)
				if fault == "lossy" && link.Lost() == 0 {
					t.Error("the link lost nothing")
				}
				if session.Binding() != binding || instance.Output.Has("lost") {
					t.Errorf("a connection was lost, and frames now go by %s", session.Binding())
				}
			})
		})
	}
}

// secured is a [network] table with TLS, and what a client needs for it.
func secured(t *testing.T, mutual bool) (table string, settings *tls.Config) {
	identity := bindingtest.NewIdentity(t)
	table = fmt.Sprintf("[network]\ncert_file = %q\nkey_file = %q\n", identity.CertFile, identity.KeyFile)
	settings = &tls.Config{RootCAs: identity.Pool, ServerName: "127.0.0.1"}
	if mutual {
		table += fmt.Sprintf("client_ca_file = %q\n", identity.CertFile)
		settings.Certificates = []tls.Certificate{identity.Certificate}
	}
	return table, settings
}

func connectAcross(t *testing.T, link *netns.Link, binding string) (*rig.Instance, *client.Session) {
	table, settings := secured(t, false)
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + table, Under: link.Enter, Args: []string{"--listen", "0.0.0.0:8710"}})
	url := "wss://" + netns.Far + ":8710"
	if binding == "grpc" {
		url = "grpcs://" + netns.Far + ":8710"
	}
	return instance, instance.Connect(client.Options{URL: url, TLS: settings, Binding: binding})
}

// watch reads pictures and joint states, pings, and moves the arm. It goes on until most
// pictures and the last few are fresh, which on a loaded machine may take longer, and behind a queue never happens.
func watch(t *testing.T, instance *rig.Instance, session *client.Session) {
	ctx := rig.Context(t)
	camera, arm := rig.Must(session.Channel(ctx, "camera"))(t), rig.Must(session.Arm(ctx, ""))(t)
	var state client.JointState
	rig.Check(t, arm.Read(ctx, &state))
	target := slices.Clone(state.Position)
	target[0] += 0.1
	servo, before := rig.Must(arm.Servo(ctx))(t), residentBytes(t, instance.PID)

	var picture client.Frame
	var pictures, states, pings []time.Duration
	fresh := func(ages []time.Duration) bool {
		return len(ages) >= 5 && max(rig.Median(ages), slices.Max(ages[len(ages)-5:])) < maxAge
	}
	began := time.Now()
	for time.Since(began) < watchTime || !fresh(pictures) || !fresh(states) || math.Abs(state.Position[0]-target[0]) > 0.01 {
		if ctx.Err() != nil {
			t.Fatalf("pictures were %v old, joint states %v, and the arm is at %v", pictures, summary(states), state.Position)
		}
		rig.Check(t, servo.Send(target))
		if rig.Must(camera.Poll(&picture))(t) {
			pictures = append(pictures, time.Duration(session.Now()-picture.MonoTimeNS))
		}
		if rig.Must(arm.Poll(&state))(t) {
			states = append(states, time.Duration(session.Now()-state.MonoTimeNS))
		}
		if time.Since(began) > time.Duration(len(pings))*250*time.Millisecond {
			pings = append(pings, rig.Must(session.Ping(ctx))(t))
		}
		time.Sleep(5 * time.Millisecond)
	}
	grown := residentBytes(t, instance.PID) - before
	t.Logf("in %.1f s: picture age %s; state age %s; ping %s; memory %+d MiB",
		time.Since(began).Seconds(), summary(pictures), summary(states), summary(pings), grown>>20)
	if grown > maxGrowthBytes {
		t.Errorf("the runtime grew by %d MiB", grown>>20)
	}
}

func summary(times []time.Duration) string {
	if len(times) == 0 {
		return "none"
	}
	sorted := slices.Sorted(slices.Values(times))
	return fmt.Sprintf("p50 %d max %d ms of %d", sorted[len(sorted)/2].Milliseconds(), sorted[len(sorted)-1].Milliseconds(), len(sorted))
}

func residentBytes(t *testing.T, pid int) int {
	var size, resident int
	rig.Must(fmt.Sscan(string(rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)))(t)), &size, &resident))(t)
	return resident * os.Getpagesize()
}
