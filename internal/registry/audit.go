package registry

import (
	"net/http"
	"slices"
	"strings"
)

// note adds to the call's audit line. A value must be an id, never content.
func (c *call) note(key, value string) {
	if i := slices.Index(c.notes, any(key)); i >= 0 && i%2 == 0 {
		c.notes[i+1] = value
		return
	}
	c.notes = append(c.notes, key, value)
}

// audit logs a call that changed something, or with a 5xx may have. It names the route and not the URL, which may
// hold a token.
func (c *call) audit(code int) {
	unchanged := c.unchanged || strings.HasSuffix(c.req.Pattern, "/preview") // a POST that only reads
	if c.user == nil || unchanged || code >= http.StatusBadRequest && code < http.StatusInternalServerError {
		return
	}
	line := []any{"caller", c.user.GetName(), "route", c.req.Pattern}
	if len(c.notes) == 0 {
		line = append(line, "path", c.req.URL.Path)
	}
	c.Log.Info("audit", slices.Concat(line, c.notes, []any{"code", code, "from", c.req.RemoteAddr})...)
}
