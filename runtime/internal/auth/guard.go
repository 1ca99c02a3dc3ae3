package auth

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/awp-edge/awp-edge/internal/bearer"
)

// Guard keeps web pages away from a handler. It refuses an Origin other than the handler's own
// or an allowed one, a credential in the URL, and a plaintext request whose Host is not loopback,
// which is how DNS rebinding shows. Under TLS the browser itself checks the name against the certificate.
func Guard(allowedOrigins []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.TLS == nil && !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "without TLS, the Host must be localhost or a loopback address", http.StatusForbidden)
		case !OriginAllowed(allowedOrigins, r):
			http.Error(w, "this page's origin is not in network.allowed_origins", http.StatusForbidden)
		case !bearer.RefuseInURL(w, r):
			next.ServeHTTP(w, r)
		}
	})
}

// OriginAllowed accepts a request from no web page, from a page of the same origin, or from an allowed one.
func OriginAllowed(allowedOrigins []string, r *http.Request) bool {
	origin, own := r.Header.Get("Origin"), "http://"+r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	matches := func(allowed string) bool { return canonicalOrigin(allowed) == canonicalOrigin(origin) }
	return origin == "" || matches(own) || slices.ContainsFunc(allowedOrigins, matches)
}

// canonicalOrigin spells an origin as a browser does.
func canonicalOrigin(origin string) string {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	if strings.HasPrefix(origin, "https:") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}
