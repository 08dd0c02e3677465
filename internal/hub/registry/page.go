package registry

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

const (
	tenantField      = "spec.tenant"
	maxListLimit     = 1000
	maxSelectorBytes = 4096
)

// position is a place in a sorted list. It outlives the object that had it, so a page never expires.
type position struct{ key, id string }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.key, other.key), cmp.Compare(p.id, other.id))
}

// cursor is the position as the parameter "after", which parsePage reads. The id comes first, since it has no slash.
func (p position) cursor() string {
	if p.key == "" {
		return p.id
	}
	return p.id + "/" + p.key
}

// page is a part of a list. The zero value is all of it.
type page struct {
	limit int
	after position
}

func parsePage(limit *int, after string) (p page, err error) {
	p.after.id, p.after.key, _ = strings.Cut(after, "/")
	if limit != nil {
		if p.limit = *limit; p.limit < 1 || p.limit > maxListLimit {
			return p, httperr.Refuse(http.StatusBadRequest,
				"limit is %d: use 1 to %d, or leave it out for the whole list", p.limit, maxListLimit)
		}
	}
	if after != "" && !validID(p.after.id) {
		return p, httperr.Refuse(http.StatusBadRequest, "after is '%.100s': use the URL in the Link header of the page before", after)
	}
	return p, nil
}

// cut sorts items and returns those on the page. If more follow, it gives the reply a Link to them.
func cut[T any](c *call, items []T, p page, at func(T) position) []T {
	items = slices.DeleteFunc(items, func(item T) bool { return at(item).compare(p.after) <= 0 })
	slices.SortFunc(items, func(a, b T) int { return at(a).compare(at(b)) })
	if p.limit == 0 || len(items) <= p.limit {
		return items
	}
	last, query := at(items[p.limit-1]), c.req.URL.Query()
	query.Set("after", last.cursor())
	c.header.Set("Link", "<"+c.hubURL+c.req.URL.Path+"?"+query.Encode()+`>; rel="next"`)
	return items[:p.limit]
}
