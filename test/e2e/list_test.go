package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func (r response) next() string {
	link, _, _ := strings.Cut(strings.TrimPrefix(r.header.Get("Link"), "<"), `>; rel="next"`)
	return link
}

func TestPagesAddUpToTheList(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/tenants", `{"id":"t-odd"}`).want(201)
	inParallel(t, 12, func(i int) error {
		return f.call("POST", "/clusters", fmt.Sprintf(`{"id":"c-%d","tenant":%q,"displayName":%q,"facts":{"n":"%[1]d","site":"hall %[4]d, left"},"labels":{"third":"%[4]d"}}`,
			i, []string{"t-lab", "t-odd"}[i%2], []string{"", "a/b & <c>", "Zürich"}[i%3], i%3)).is(201)
	})
	odd := f.tenantToken("t-odd").Token
	for _, c := range []struct {
		path, token string
		want        int
	}{
		{"/clusters?", f.plane.Token, 12}, {"/clusters?sort_by=displayName", f.plane.Token, 12}, {"/clusters?sort_by=tenant", f.plane.Token, 12},
		{"/clusters?", odd, 6}, {"/tenants?", f.plane.Token, 2}, {"/inventory?", odd, 6},
		{"/clusters?selector=" + url.QueryEscape("n in (1,3,4,9),third!=1"), f.plane.Token, 2},
		{"/clusters?tenant=t-lab&fact=" + url.QueryEscape("site=hall 0, left"), f.plane.Token, 2},
	} {
		whole := decoded[[]any](f.call("GET", c.path, "", as(c.token)...).want(200))
		equal(t, len(whole), c.want)
		for _, limit := range []int{1, 4} {
			var paged []any
			pages := 0
			for next := fmt.Sprint(c.path, "&limit=", limit); next != ""; pages++ {
				r := f.call("GET", next, "", as(c.token)...).want(200)
				paged, next = append(paged, decoded[[]any](r)...), r.next()
			}
			equal(t, []any{paged, pages}, []any{whole, (c.want + limit - 1) / limit})
		}
	}

	// A page costs one short read, and its place outlives the cluster that it names.
	first := f.call("GET", "/clusters?limit=4", "")
	equal(t, ids(first), []string{"c-0", "c-1", "c-10", "c-11"})
	f.call("DELETE", "/clusters/c-11", "").want(204)
	f.register("c-12")
	var reads atomic.Int32
	f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/clusters") && req.URL.Query().Has("limit") {
			reads.Add(1)
		}
		return send()
	})
	equal(t, ids(f.call("GET", first.next(), "")), []string{"c-12", "c-2", "c-3", "c-4"})
	equal(t, reads.Load(), int32(1))

	for query, reason := range map[string]string{
		"limit=0": "limit is 0", "limit=1001": "1 to 1000", "after=%00": "after", "selector=a+b": "selector", "fact=cloud": "KEY=VALUE",
		"selector=" + strings.Repeat("a,", 3000): "limit of 4096",
	} {
		f.call("GET", "/clusters?"+query, "").want(400, reason)
	}
}

func TestIfMatchLetsOneOfManyEditsThrough(t *testing.T) {
	f := newFleet(t)
	match := func(r response) []string { return []string{"If-Match", r.header.Get("ETag")} }
	first := match(f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab"}`).want(201))
	answers := make([]int, 8)
	inParallel(t, len(answers), func(i int) error {
		answers[i] = f.call("PATCH", "/clusters/c-a", fmt.Sprintf(`{"displayName":"%d"}`, i), first...).code
		return nil
	})
	slices.Sort(answers)
	equal(t, answers, append([]int{200}, slices.Repeat([]int{412}, 7)...))
	f.call("PUT", "/clusters/c-a", `{"tenant":"t-lab"}`, first...).want(412)
	f.call("DELETE", "/clusters/c-a", "", first...).want(412)
	f.call("POST", "/clusters/c-a/compileMeta", `{}`, first...).want(412)
	f.call("PATCH", "/tenants/t-lab", `{}`, first...).want(412)
	f.call("PUT", "/clusters/c-b", `{"tenant":"t-lab"}`, "If-Match", "*").want(412)

	// Neither a new status nor a lost reply fails an edit.
	current := match(f.call("POST", "/clusters/c-a/revoke", "").want(200))
	f.awaitCluster("c-a", v1alpha1.ReasonRevoked)
	fired := f.wire.Once(http.MethodPut, "/clusters/c-a", kubetest.LoseReply)
	current = match(f.call("PUT", "/clusters/c-a", `{"tenant":"t-lab","facts":{},"dynamicFacts":{"v":{"z":1.0,"a":"<"}}}`, current...).want(200))
	<-fired
	equal(t, match(f.call("GET", "/clusters/c-a", "")), current)

	f.wire.Once(http.MethodDelete, "/clusters/c-a", kubetest.Before(func() { f.call("PATCH", "/clusters/c-a", `{"displayName":"late"}`) }))
	f.call("DELETE", "/clusters/c-a", "", current...).want(412)
	f.call("DELETE", "/clusters/c-a", "", "If-Match", `"other", `+match(f.call("GET", "/clusters/c-a", ""))[1]).want(204)
	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab"}`).want(201)
	f.call("DELETE", "/clusters/c-a", "", first...).want(412)
}

func TestEachChangeHasOneAuditLineThatNamesItsCaller(t *testing.T) {
	f := newFleet(t)
	token, earlier := f.tenantToken("t-lab"), len(f.audits())
	account := kubetest.Token(t, f.kube, may("delete", "clusters"))
	created := f.call("POST", "/clusters", `{"id":"a","tenant":"t-lab"}`, as(token.Token)...).want(201).cluster()
	f.call("PATCH", "/clusters/c-a", stewardsReport, as(f.stewardToken(created))...).want(200)
	f.call("GET", "/clusters/c-a", "").want(200)
	f.call("PATCH", "/clusters/c-a", `{}`, as(account)...).want(403)
	f.call("DELETE", "/clusters/c-a", "", as(account)...).want(204)
	lines := f.audits()[earlier:]
	equal(t, len(lines), 4)
	equal(t, lines[:3], []string{
		"caller=tenant:t-lab:" + token.ID + ` route="POST /clusters" cluster=c-a code=201`,
		`caller=install-token:c-a route="GET /install/steward.json" cluster=c-a code=200`,
		`caller=steward:c-a route="PATCH /clusters/{id}" cluster=c-a code=200`,
	})
	must(t, contains(lines[3], "caller=system:serviceaccount:default:account-"))
	must(t, contains(f.audits()[earlier-1], "tenant=t-lab tokenID="+token.ID))
}
