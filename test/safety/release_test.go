package safety

import (
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// The operator asks a frozen gateway for a release, gives up, and engages the e-stop again.
func TestReleaseThatWaitedThroughAFreezeIsRefused(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + strings.Replace(rig.Tolerant, "lease_ms = 5000", "lease_ms = 500", 1)})
	arm, ctx := instance.Panel("arm_01"), rig.Context(t)
	console, _, err := rig.Dial(t, instance.URL, rig.Must(instance.Dir.ReadToken(instance.Dir.OperatorToken()))(t))
	rig.Check(t, err)
	ask := func(method string) {
		rig.Check(t, console.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%q,"method":%[1]q,"params":{}}`, method)))
	}
	answerTo := func(method string) string {
		for {
			_, text, err := console.Read(ctx)
			if rig.Check(t, err); strings.Contains(string(text), `"id":"`+method+`"`) {
				return string(text)
			}
		}
	}
	ask(wire.MethodEStop)
	answerTo(wire.MethodEStop)
	rig.AwaitWrite(t, arm, arm.Written(), "the e-stop", func(w sim.Write) bool { return w.EStopped })

	instance.Signal(syscall.SIGSTOP)
	ask(wire.MethodEStopRelease)
	command := rig.Must(net.Dial("unix", instance.Dir.OperatorSocket()))(t)
	rig.Must(io.WriteString(command, "POST /estop/release HTTP/1.1\r\nHost: localhost\r\n\r\n"))(t)
	rig.Check(t, command.Close())
	time.Sleep(2500 * time.Millisecond)
	_ = instance.Command(rig.Binary(t), "estop").Run()
	cursor := arm.Written()
	instance.Signal(syscall.SIGCONT)

	if answer := answerTo(wire.MethodEStopRelease); !strings.Contains(answer, "may be an old one") {
		t.Errorf("the release got %s", answer)
	}
	left := 300
	rig.AwaitWrite(t, arm, cursor, "more ticks", func(w sim.Write) bool {
		if !w.EStopped {
			t.Fatal("the e-stop was released")
		}
		left--
		return left == 0
	})
	awaitRelease(t, instance)
}
