// Package console serves the operator's web page and the browser client. The files hold no
// secret and need no credential: the page gets its token from its link's fragment.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"

	"github.com/awp-edge/awp-edge/client/browser"
)

//go:embed page
var page embed.FS

// Mount adds the console to routes. Requests to "/" that are not for the page go to control.
func Mount(routes *http.ServeMux, control http.Handler) {
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" && r.Method == http.MethodGet && r.Header.Get("Upgrade") == "" {
			serve(w, r, page, "page/index.html")
		} else {
			control.ServeHTTP(w, r)
		}
	})
	routes.HandleFunc("GET /console/{file}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, page, "page/"+r.PathValue("file"))
	})
	routes.HandleFunc("GET /client/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*") // the server has refused the origins that are not allowed
		serve(w, r, browser.Files, r.PathValue("file"))
	})
}

func serve(w http.ResponseWriter, r *http.Request, files fs.FS, name string) {
	header := w.Header()
	header.Set("Content-Security-Policy", securityPolicy(r.Host))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	http.ServeFileFS(w, r, files, name)
}

// policyHostname matches what a policy can name, which an IPv6 address is not.
var policyHostname = regexp.MustCompile(`^[A-Za-z0-9.-]+$`)

// securityPolicy admits only the runtime's own files, and no way to turn a string into markup.
func securityPolicy(host string) string {
	peers := "'self'"
	if hostname := (&url.URL{Host: host}).Hostname(); policyHostname.MatchString(hostname) {
		peers += " https://" + hostname + ":*" // WebTransport, whose port may differ
	}
	return "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src " + peers +
		"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
}
