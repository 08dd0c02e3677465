// Package web serves the dashboard: static files, embedded in the binary, that call the REST API from the browser.
//
// It holds no data and checks no rights, so the dashboard can show and do only what the viewer's token can. Its policy
// lets a page load nothing from elsewhere, run no inline script, and turn no string into markup.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

//go:embed static
var static embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// A browser refuses a module of the wrong type, and the system's table of types may be anything.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// Register adds the dashboard to a mux whose requests have lost their trailing slash, as serve.Instrument's have.
func Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /ui", func(w http.ResponseWriter, r *http.Request) {
		if asked, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasSuffix(asked, "/") {
			serveFile(w, r, "index.html")
			return
		}
		// Every address in the dashboard is relative, so that a proxy may put the hub below a path.
		w.Header().Set("Location", "ui/")
		w.WriteHeader(http.StatusFound)
	})
	mux.HandleFunc("GET /ui/{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		serve.Error(w, httperr.Refuse(http.StatusNotFound, "the dashboard has no such file: it starts at /ui/"))
		return
	}
	h := w.Header()
	h.Set("Content-Type", contentTypes[path.Ext(name)])
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-cache") // ask each time, so that an upgrade takes effect at once
	h.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// Link opens a hub's dashboard signed in. The token is in the fragment, which a browser sends to no server.
func Link(hubURL, token string) string { return hubURL + "/ui/#token=" + url.QueryEscape(token) }
