package chromium

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/test/internal/tab"
)

// Params are those of a DevTools method.
type Params = map[string]any

// Page is one tab.
type Page struct {
	*Browser
	tab.Tab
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
	p := &Page{Browser: b, session: target.SessionID}
	p.Tab = tab.New(b.t, p)
	p.Call("Runtime.enable", Params{}, nil)
	p.Call("Log.enable", Params{}, nil)
	p.Navigate(url)
	p.Await(`location.href !== "about:blank" && document.readyState === "complete"`)
	return p
}

// Call calls any DevTools method on the page. Result may be nil.
func (p *Page) Call(method string, params Params, result any) {
	p.t.Helper()
	rig.Check(p.t, p.call(p.session, method, params, result))
}

// Navigate implements tab.Driver.
func (p *Page) Navigate(url string) {
	p.t.Helper()
	p.Call("Page.navigate", Params{"url": url}, nil)
}

// Run implements tab.Driver.
func (p *Page) Run(script string, result any) error {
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

// Press implements tab.Driver.
func (p *Page) Press(x, y int) {
	p.t.Helper()
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		p.Call("Input.dispatchMouseEvent", Params{"type": event, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}

// Resize implements tab.Driver.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	p.Call("Emulation.setDeviceMetricsOverride", Params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Screenshot implements tab.Driver.
func (p *Page) Screenshot() []byte {
	p.t.Helper()
	var shot struct{ Data []byte }
	p.Call("Page.captureScreenshot", Params{"format": "png"}, &shot)
	return shot.Data
}
