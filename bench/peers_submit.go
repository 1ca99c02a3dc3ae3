package bench

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/rt"
)

// openSubmit moves the gripper of awp-edge and of the protocol's reference world, with the same client.
// The reference limits the rate of its arm, but not of its gripper. Both keep their audit logs.
func openSubmit(ctx context.Context, peersDir string) (_ *plan, err error) {
	c := newContest(peersDir)
	if !installed(peersDir, "awp-sim") {
		return &c.plan, nil
	}
	world, err := startIsolatedWorld(isolatedRobot)
	if err != nil {
		return nil, err
	}
	ctx, end := context.WithCancel(ctx)
	token := rand.Text()
	reference := exec.CommandContext(ctx, filepath.Join(peersDir, "awp-sim"), "serve", "--port", "0", "--token", token,
		"--features", "gripper", "--audit-dir", filepath.Join(string(world.dir), "reference"))
	var sessions []*client.Session
	c.close = func() {
		for _, session := range sessions {
			_ = session.Close()
		}
		end()
		_ = reference.Wait()
		world.close()
	}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	referenceURL, err := startListening(reference)
	if err != nil {
		return nil, err
	}
	instance, err := world.dir.ReadInstance()
	if err != nil {
		return nil, err
	}
	ourToken, err := world.dir.ReadToken(world.dir.OperatorToken())
	if err != nil {
		return nil, err
	}
	for _, options := range []client.Options{{URL: instance.URL, Token: ourToken}, {URL: referenceURL, Token: token}} {
		options.Embodiments, options.Log = []string{"gripper_01"}, new(zerolog.Nop())
		session, err := client.Connect(ctx, options)
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, session)
	}
	submit := func(session *client.Session, kind, field string) func() error {
		request := client.Request{Type: kind, Params: map[string]float64{field: 0.05}}
		return func() error { _, err := session.Submit(ctx, request); return err }
	}
	for work, pause := range map[string]time.Duration{"/submit": 150 * time.Microsecond, "/submit/after-20ms": 20 * time.Millisecond} {
		c.addCalls("awp-edge"+work, pause, submit(sessions[0], "gripper_set", "opening"))
		c.addCalls("awp-sim"+work, pause, submit(sessions[1], "gripper_move", "width_m"))
		// A ping shows what the client and the machine's wake-ups cost.
		c.addCalls("ping"+work, pause, func() error { _, err := sessions[0].Ping(ctx); return err })
		c.targets = append(c.targets, target{name: "awp-edge" + work, baseline: "awp-sim" + work, percentile: 50, atMost: 0.2})
	}
	return &c.plan, nil
}

func (c *contest) addCalls(name string, pause time.Duration, call func() error) {
	const mostPerTurn = 50
	c.addTurn(1, false, func(duration time.Duration, into *round) error {
		for range min(duration/pause+1, mostPerTurn) {
			time.Sleep(pause)
			began := rt.Now()
			if err := call(); err != nil {
				return err
			}
			record(into.histogram(name), rt.Now()-began)
		}
		return nil
	})
}

func startListening(reference *exec.Cmd) (url string, err error) {
	output, err := reference.StdoutPipe()
	if err != nil {
		return "", err
	}
	reference.Stderr = reference.Stdout
	if err := reference.Start(); err != nil {
		return "", err
	}
	listening := regexp.MustCompile(`listening on (ws://\S+)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() {
				for lines.Scan() { // so that it never waits to print
					continue
				}
			}()
			return match[1], nil
		}
	}
	return "", errors.New("awp-sim ended without listening")
}
