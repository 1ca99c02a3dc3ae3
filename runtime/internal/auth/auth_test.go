package auth

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func testCredentials(t *testing.T) *Credentials {
	credentials, err := NewCredentials(Tokens{Observer: "look", Agent: "move", Operator: "rule"})
	if err != nil {
		t.Fatal(err)
	}
	return credentials
}

// answer passes a request that never touches a network. Header is "Name: value".
func answer(handler http.Handler, target, header string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	if name, value, ok := strings.Cut(header, ": "); ok {
		request.Header.Set(name, value)
	}
	handler.ServeHTTP(response, request)
	return response
}

func TestRequire(t *testing.T) {
	handler := testCredentials(t).Require(Agent, nothing)
	for _, test := range []struct {
		target, header string
		want           int
	}{
		{"/", "Authorization: Bearer move", 200},
		{"/", "Authorization: bearer rule", 200},
		{"/", "Sec-WebSocket-Protocol: awp, awp.bearer.move", 200},
		{"/", "Authorization: Bearer look", 403},
		{"/", "Authorization: Bearer mov", 401},
		{"/", "Authorization: Bearer ", 401},
		{"/", "Authorization: Basic move", 401},
		{"/", "", 401},
		{"/?token=move", "Authorization: Bearer move", 400},
		{"/?access_Token=move", "", 400},
	} {
		if got := answer(handler, test.target, test.header); got.Code != test.want || strings.Contains(got.Body.String(), "mov") {
			t.Errorf("%s with %q: %d %s", test.target, test.header, got.Code, got.Body)
		}
	}
}

func TestUnusableTokens(t *testing.T) {
	for _, tokens := range []Tokens{{Agent: "a", Operator: "a"}, {Agent: "a\r"}, {Agent: "a b"}, {Agent: "\ufeffa"}} {
		if _, err := NewCredentials(tokens); err == nil {
			t.Errorf("%q was accepted", tokens)
		}
	}
	if credentials, _ := NewCredentials(Tokens{Agent: NewToken()}); credentials.RoleOfToken("") != Nobody {
		t.Error("an unset token admits the empty one")
	}
}

func TestGuard(t *testing.T) {
	handler := Guard([]string{"https://Lab.example:443/"}, nothing)
	for _, test := range []struct {
		target, origin string
		want           int
	}{
		{"http://127.0.0.1:8710/", "", 200},
		{"http://[::1]:8710/", "", 200},
		{"http://localhost:8710/", "http://localhost:8710", 200},
		{"http://localhost:8710/", "https://lab.example", 200},
		{"https://robot.example/", "https://robot.example", 200},
		{"https://robot.example/", "http://robot.example", 403},
		{"http://localhost:8710/", "http://localhost:3000", 403},
		{"http://localhost:8710/", "https://lab.example.other.example", 403},
		{"http://localhost:8710/", "null", 403},
		{"http://rebound.example:8710/", "http://rebound.example:8710", 403},
		{"http://localhost:8710/?token=x", "", 400},
	} {
		if got := answer(handler, test.target, "Origin: "+test.origin).Code; got != test.want {
			t.Errorf("%s from %q: %d, want %d", test.target, test.origin, got, test.want)
		}
	}
}
