// Package bearer finds the credential in a connection's opening HTTP request.
package bearer

import (
	"net/http"
	"strings"
)

const subprotocolPrefix = "awp.bearer."

// Token returns the credential from the Authorization header or, for a browser, from
// the subprotocol awp.bearer.<token>. It is empty if there is none.
func Token(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	for _, list := range r.Header.Values("Sec-WebSocket-Protocol") {
		for offer := range strings.SplitSeq(list, ",") {
			if token, ok := strings.CutPrefix(strings.TrimSpace(offer), subprotocolPrefix); ok {
				return token
			}
		}
	}
	return ""
}

// RefuseInURL answers a request whose URL seems to carry a credential, and reports whether it did.
func RefuseInURL(w http.ResponseWriter, r *http.Request) bool {
	query := strings.ToLower(r.URL.RawQuery)
	if r.URL.User == nil && !strings.Contains(query, "token") && !strings.Contains(query, "bearer") {
		return false
	}
	http.Error(w, "a token must not appear in a URL: send it in the Authorization header", http.StatusBadRequest)
	return true
}

// Refuse answers a request whose credential is missing or wrong.
func Refuse(w http.ResponseWriter, reason string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	http.Error(w, reason, http.StatusUnauthorized)
}
