package safety

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/statedir"
)

const (
	hostileRole = "hostile-agent"
	underWay    = "under way"

	ping       = `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"origin_ns":0}}`
	manifest   = `{"jsonrpc":"2.0","id":1,"method":"world.manifest","params":{}}`
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocol_versions":["0.1"],` +
		`"agent":{"name":"hostile","version":"0","vendor":"test"},"consumes_modalities":["proprio/json"]}}`
	observe = `{"jsonrpc":"2.0","id":2,"method":"session.open","params":{"mode":"streaming"}}`
)

// An attack goes on until it fails, and calls begun once it does its harm.
type attack func(begun func()) error

// attacks are run by a process of their own, against the test's instance.
var attacks = map[string]attack{
	"none":                  func(begun func()) error { begun(); select {} },
	"flood":                 times(100, flood(ping, true)),
	"flood of large":        times(8, flood(strings.Replace(ping, `"origin_ns"`, `"pad":[`+strings.Repeat(`"`+strings.Repeat("x", 28)+`",`, 8000)+`0],"origin_ns"`, 1), true)),
	"never reading":         times(8, flood(manifest, false)),
	"half-sent":             times(32, halfSend),
	"connection storm":      times(16, storm),
	"setpoints on shm":      floodSetpoints("shm"),
	"setpoints on ws":       floodSetpoints("ws"),
	"setpoints inline":      floodSetpoints("inline"),
	"discarding its memory": discardPages,
}

func playHostile(args []string) error {
	ended := make(chan error)
	go func() { ended <- attacks[args[0]](sync.OnceFunc(func() { fmt.Println(underWay) })) }()
	go func() { _, err := io.Copy(io.Discard, os.Stdin); ended <- err }() // it never outlives the test
	return <-ended
}

func times(count int, one attack) attack {
	return func(begun func()) error {
		ended := make(chan error)
		for range count {
			go func() { ended <- one(begun) }()
		}
		return <-ended
	}
}

var forever = context.Background()

// dial connects, and sends each greeting.
func dial(greetings ...string) (*websocket.Conn, error) {
	dir, _ := statedir.Resolve("")
	instance, err := dir.ReadInstance()
	if err != nil {
		return nil, err
	}
	token, _ := dir.ReadToken(dir.AgentToken())
	conn, _, err := websocket.Dial(forever, instance.URL, &websocket.DialOptions{
		Subprotocols: []string{"awp"}, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
	})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	for _, greeting := range greetings {
		_ = conn.Write(forever, websocket.MessageText, []byte(greeting))
		if _, answer, err := conn.Read(forever); err != nil || !strings.Contains(string(answer), `"result"`) {
			return nil, errors.Join(fmt.Errorf("%s was answered with %s", greeting, answer), err, conn.CloseNow())
		}
	}
	return conn, nil
}

// flood comes back each time that it is dropped.
func flood(message string, reading bool) attack {
	return func(begun func()) error {
		for text := []byte(message); ; {
			conn, err := dial(initialize)
			if err != nil {
				return err
			}
			go func() {
				for err := error(nil); reading && err == nil; {
					_, _, err = conn.Read(forever)
				}
			}()
			for sent := 0; conn.Write(forever, websocket.MessageText, text) == nil; sent += len(text) {
				if sent > 64<<10 {
					begun()
				}
			}
			_ = conn.CloseNow()
		}
	}
}

// halfSend leaves the end of a frame in the library's buffer.
func halfSend(begun func()) error {
	conn, err := dial(initialize, observe)
	if err != nil {
		return err
	}
	message, err := conn.Writer(forever, websocket.MessageText)
	if err == nil {
		_, err = message.Write([]byte(`{"jsonrpc":"` + strings.Repeat("2", 100_000)))
	}
	if err != nil {
		return err
	}
	begun()
	select {}
}

// storm opens and abandons sessions. Most are refused, since they soon fill the world.
func storm(begun func()) error {
	for {
		if conn, err := dial(initialize, observe); err == nil {
			begun()
			_ = conn.CloseNow()
		}
	}
}

// floodSetpoints streams JSON, which the gateway has to copy, to an arm of its own.
func floodSetpoints(binding string) attack {
	return func(begun func()) error {
		session, err := client.Connect(forever, client.Options{Binding: binding, Embodiments: []string{"arm_02"}, Log: new(zerolog.Nop())})
		if err != nil {
			return err
		}
		stream, err := session.Stream(forever, client.Request{Type: "servo.arm_02", Params: json.RawMessage(`{"control":"position"}`)})
		setpoint := []byte(`{"q_target_rad":[0,-0.4,0,1.8,0,1.74,0],"pad":[` + strings.Repeat("0,", 1900) + `0]}`)
		for sent := 0; err == nil; sent++ {
			if err = stream.Send(setpoint); sent == 100 {
				begun()
			}
		}
		return err
	}
}

// discardPages tries to free the page of its own port, which the victim's servo reads in each tick. It must be refused.
func discardPages(begun func()) error {
	session, err := client.Connect(forever, client.Options{Binding: "shm", Observer: true})
	if err != nil {
		return err
	}
	arm, err := session.Arm(forever, "arm_01")
	if err == nil {
		err = arm.Read(forever, new(client.JointState))
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	var ports [][2]uintptr
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		if n, _ := fmt.Sscanf(line, "%x-%x", &from, &to); n == 2 && strings.Contains(line, " rw-s ") && strings.Contains(line, "awp-edge:") {
			ports = append(ports, [2]uintptr{from, to - from})
		}
	}
	// Whoever waits for a discard to finish then waits for the least of the machine's threads.
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), 19)
	for err == nil && len(ports) > 0 {
		for _, port := range ports {
			if _, _, errno := unix.Syscall(unix.SYS_MADVISE, port[0], port[1], unix.MADV_REMOVE); errno == unix.EPERM {
				begun()
			}
		}
	}
	return errors.Join(errors.New("there is no port to discard"), err)
}
