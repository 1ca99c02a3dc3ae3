package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/awp-edge/awp-edge/client/browser"
)

// A program serves the client beside its own pages, which import it from /client/awp.js.
func Example() {
	routes := http.NewServeMux()
	routes.Handle("GET /client/", http.StripPrefix("/client/", http.FileServerFS(browser.Files)))

	response := httptest.NewRecorder()
	routes.ServeHTTP(response, httptest.NewRequest("GET", "/client/awp.js", nil))
	fmt.Println(response.Code, response.Header().Get("Content-Type"))
	// Output: 200 text/javascript; charset=utf-8
}
