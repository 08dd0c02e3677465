package registry

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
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
	line = slices.Concat(line, c.notes, []any{"code", code, "from", c.req.RemoteAddr})
	if client, err := netip.ParseAddrPort(c.req.Header.Get(serve.ForwardedHeader)); err == nil {
		line = append(line, "forwardedFor", netip.AddrPortFrom(client.Addr().WithZone(""), client.Port()).String())
	}
	c.Log.Info("audit", line...)
}
