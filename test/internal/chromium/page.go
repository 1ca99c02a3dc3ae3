package chromium

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// Params are those of a DevTools method.
type Params = map[string]any

// Page is one tab.
type Page struct {
	*Browser
	session string
}

// Open starts a browser, with more flags if given, and loads a page in it.
func Open(t testing.TB, url string, flags ...string) *Page {
	t.Helper()
	return Start(t, flags...).Open(url)
}

// Open loads a page in a new tab.
func (b *Browser) Open(url string) *Page {
	b.t.Helper()
	var target struct{ TargetID, SessionID string }
	rig.Check(b.t, b.call("", "Target.createTarget", Params{"url": "about:blank"}, &target))
	rig.Check(b.t, b.call("", "Target.attachToTarget", Params{"targetId": target.TargetID, "flatten": true}, &target))
	p := &Page{b, target.SessionID}
	p.Call("Runtime.enable", Params{}, nil)
	p.Call("Log.enable", Params{}, nil)
	p.Call("Page.navigate", Params{"url": url}, nil)
	p.Await(`location.href !== "about:blank" && document.readyState === "complete"`)
	return p
}

// Call calls any DevTools method on the page. Result may be nil.
func (p *Page) Call(method string, params Params, result any) {
	p.t.Helper()
	rig.Check(p.t, p.call(p.session, method, params, result))
}

// Eval runs a script, and decodes the value of its last expression, or of the promise
// that it gives, into result, which may be nil. An exception ends the test.
func (p *Page) Eval(script string, result any) {
	p.t.Helper()
	rig.Check(p.t, p.eval(script, result))
}

func (p *Page) eval(script string, result any) error {
	p.t.Helper()
	var reply struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	params := Params{"expression": script, "awaitPromise": true, "returnByValue": result != nil}
	switch err := p.call(p.session, "Runtime.evaluate", params, &reply); {
	case err != nil:
		return err
	case reply.ExceptionDetails != nil:
		return errors.New(string(reply.ExceptionDetails))
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply.Result.Value, result)
}

// Await waits until an expression is truthy. One that throws is tried again.
func (p *Page) Await(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(25 * time.Millisecond) {
		var holds bool
		err := p.eval("Boolean("+expression+")", &holds)
		if holds {
			return
		}
		if time.Now().After(deadline) {
			var text string
			_ = p.eval("document.body.innerText", &text)
			p.t.Fatalf("timed out waiting for %s (error %v, problems %q) on a page that says:\n%s", expression, err, p.Problems(), text)
		}
	}
}

// Click waits until an element is enabled and nothing covers it, then clicks it with the mouse.
// It aims again if the page has moved it meanwhile.
func (p *Page) Click(selector string) {
	p.t.Helper()
	aim := fmt.Sprintf(`(element => {
		element.scrollIntoView({block: "nearest"});
		const box = element.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
		const target = (window.clickTarget = {x, y, hit: false});
		element.addEventListener("click", () => (target.hit = true), {once: true});
		return !element.disabled && element.contains(document.elementFromPoint(x, y));
	})(document.querySelector(%q))`, selector)
	rig.Eventually(p.t, "a click on "+selector, func() (hit bool) {
		p.Await(aim)
		var at struct{ X, Y float64 }
		p.Eval("clickTarget", &at)
		for _, event := range []string{"mousePressed", "mouseReleased"} {
			p.Call("Input.dispatchMouseEvent", Params{"type": event, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}, nil)
		}
		p.Eval("clickTarget.hit", &hit)
		return hit
	})
}

// Resize sets the window's size in CSS pixels, and the device pixels in each.
func (p *Page) Resize(width, height int, scale float64) {
	p.t.Helper()
	p.Call("Emulation.setDeviceMetricsOverride", Params{"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false}, nil)
}

// Screenshot is a PNG of the window.
func (p *Page) Screenshot() []byte {
	p.t.Helper()
	var shot struct{ Data []byte }
	p.Call("Page.captureScreenshot", Params{"format": "png"}, &shot)
	return shot.Data
}
