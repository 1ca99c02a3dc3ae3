// Package bearer finds the credential in a connection's opening HTTP request.
package bearer

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const subprotocolPrefix = "awp.bearer."

var (
	namesToken = regexp.MustCompile(`(?i)token|bearer`)
	// minted matches what crypto/rand.Text makes, which is in every token of the world's own.
	minted = regexp.MustCompile(`[A-Z2-7]{26}`)
)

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
	if !inURL(r) {
		return false
	}
	http.Error(w, "a token must not appear in a URL: send it in the Authorization header", http.StatusBadRequest)
	return true
}

func inURL(r *http.Request) bool {
	query, err := url.QueryUnescape(r.URL.RawQuery)
	if err != nil {
		query = r.URL.RawQuery
	}
	words := strings.FieldsFunc(query, func(c rune) bool { return c == '&' || c == '=' })
	return r.URL.User != nil || namesToken.MatchString(query) || minted.MatchString(r.URL.Path+"?"+query) || slices.Contains(words, Token(r))
}

// Refuse answers a request whose credential is missing or wrong.
func Refuse(w http.ResponseWriter, reason string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	http.Error(w, reason, http.StatusUnauthorized)
}
