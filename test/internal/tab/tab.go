// Package tab waits for and clicks on a page, in the same way in every browser.
package tab

import (
	"fmt"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// Driver is what a browser does with one of its tabs.
type Driver interface {
	Navigate(url string)
	// Run is Eval, but returns an exception.
	Run(script string, result any) error
	// Press clicks the mouse at a point of the window.
	Press(x, y int)
	// Resize sets the window's size in CSS pixels.
	Resize(width, height int)
	// Screenshot is a PNG of the window.
	Screenshot() []byte
	// Problems lists the uncaught exceptions, and the breaches of a content security policy that the browser reports.
	Problems() []string
}

// Tab is used from its test's goroutine.
type Tab struct {
	t      testing.TB
	driver Driver
}

// New builds on a browser's tab.
func New(t testing.TB, driver Driver) Tab { return Tab{t, driver} }

// Eval runs a script, and decodes the value of its last expression, or of the promise
// that it gives, into result, which may be nil. An exception ends the test.
func (p Tab) Eval(script string, result any) {
	p.t.Helper()
	rig.Check(p.t, p.driver.Run(script, result))
}

// Await waits until an expression, or the promise that it gives, is truthy. One that throws is tried again.
func (p Tab) Await(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(25 * time.Millisecond) {
		var holds bool
		err := p.driver.Run("Promise.resolve("+expression+").then(Boolean)", &holds)
		if holds {
			return
		}
		if time.Now().After(deadline) {
			var text string
			_ = p.driver.Run("document.body.innerText", &text)
			p.t.Fatalf("timed out waiting for %s (error %v, problems %q) on a page that says:\n%s", expression, err, p.driver.Problems(), text)
		}
	}
}

// Click waits until an element is enabled and nothing covers it, then clicks it with the mouse.
// It aims again if the page has moved it meanwhile.
func (p Tab) Click(selector string) {
	p.t.Helper()
	aim := fmt.Sprintf(`(element => {
		element.scrollIntoView({block: "nearest"});
		const box = element.getBoundingClientRect(), x = Math.round(box.x + box.width / 2), y = Math.round(box.y + box.height / 2);
		const target = (window.clickTarget = {x, y, hit: false});
		element.addEventListener("click", () => (target.hit = true), {once: true});
		return !element.disabled && element.contains(document.elementFromPoint(x, y));
	})(document.querySelector(%q))`, selector)
	rig.Eventually(p.t, "a click on "+selector, func() (hit bool) {
		p.Await(aim)
		var at struct{ X, Y int }
		p.Eval("clickTarget", &at)
		p.driver.Press(at.X, at.Y)
		p.Eval("clickTarget.hit", &hit)
		return hit
	})
}
