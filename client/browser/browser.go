// Package browser holds the JavaScript client, for a Go program that serves it to its own pages.
package browser

import "embed"

// Files are ES modules with no dependencies. A page imports awp.js.
//
//go:embed *.js
var Files embed.FS
