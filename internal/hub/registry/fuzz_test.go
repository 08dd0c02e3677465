package registry

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// The tokens here are fixed, since a fuzzer's processes must agree on which one is right.
var never = metav1.NewTime(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))

func FuzzInstallToken(f *testing.F) {
	issuer := tokens{key: []byte("key")}
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c-a.b", UID: "uid"}}
	cluster.Spec.Enrolment = &v1alpha1.Enrolment{Expires: &never}
	issued := issuer.issue(cluster)
	for _, seed := range []string{issued, issued[:len(issued)-1], issued + "\n", issued + ".", issued[len("c-a."):], "", ".", "c-a.b."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		name, err := issuer.clusterOf(token)
		if err == nil {
			if name != cluster.Name {
				t.Fatalf("the token leads to a read of %q, for which none was issued", name)
			}
			err = issuer.check(token, cluster)
		}
		if passes := err == nil; passes != (token == issued) {
			t.Fatalf("got %v; only %q may pass", err, issued)
		}
		if err != nil && token != "" && !httperr.Refused(err, http.StatusUnauthorized) {
			t.Fatalf("got %v, want a 401", err)
		}
	})
}

// fuzzBearer checks that a header is accepted exactly if it is the scheme, in any case, a space, and the issued token
// with nothing but white space around it.
func fuzzBearer(f *testing.F, issued, owner string, accepts func(token string) bool, seeds ...string) {
	for _, token := range append(seeds, issued, " "+issued+"\r\n", issued+".x", issued[1:], strings.ToUpper(issued), "") {
		f.Add("Bearer " + token)
	}
	f.Add("bEARER " + issued)
	f.Add("Basic " + issued)
	f.Add(issued)
	f.Fuzz(func(t *testing.T, header string) {
		token, err := bearerToken(header)
		if err != nil && !httperr.Refused(err, http.StatusBadRequest) {
			t.Fatalf("got %v, want a 400", err)
		}
		want := strings.HasPrefix(strings.ToLower(header), "bearer ") && slices.Equal(strings.Fields(header)[1:], []string{issued})
		if got := err == nil && accepts(token); got != want {
			t.Fatalf("accepted: %t, want %t", got, want)
		}
		if want && ownerOf(token) != owner {
			t.Fatalf("the token is checked against %q, want %q", ownerOf(token), owner)
		}
	})
}

func FuzzTenantToken(f *testing.F) {
	const issued, old = tenantTokenPrefix + "SECRET.t-a.b", tenantTokenPrefix + "OLD.t-a.b"
	tenant := &v1alpha1.Tenant{Spec: v1alpha1.TenantSpec{Tokens: []v1alpha1.TenantToken{
		{ID: "expired", Digest: v1alpha1.DigestOf(old), Expires: metav1.Unix(1, 0)},
		{ID: "blank", Expires: never},
		{ID: "good", Digest: v1alpha1.DigestOf(issued), Expires: never},
	}}}
	fuzzBearer(f, issued, "t-a.b", func(token string) bool {
		_, valid := tenantTokenID(tenant, token)
		return valid
	}, old, string(v1alpha1.DigestOf(issued)))
}

func FuzzStewardToken(f *testing.F) {
	const issued = stewardTokenPrefix + "SECRET.c-a.b"
	cluster := &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{Enrolment: &v1alpha1.Enrolment{Steward: v1alpha1.DigestOf(issued)}}}
	fuzzBearer(f, issued, "c-a.b", func(token string) bool {
		return isStewardToken(cluster, token) || isStewardToken(&v1alpha1.Cluster{}, token)
	}, string(v1alpha1.DigestOf(issued)))
}

// FuzzListCursor follows the Link headers from any cursor, through a list with any sort keys. The pages must add up to
// all that comes after that cursor.
func FuzzListCursor(f *testing.F) {
	f.Add("", "Lab", "Lab", uint8(0))
	f.Add("c-b/Lab", "Lab", "", uint8(1))
	f.Add("c-a/", "a/b&after=c-z#", `>; rel="next"`, uint8(0))
	f.Add("c-a", "100% é+ ", "\n", uint8(0))
	f.Add("/Lab", "", "", uint8(2))
	f.Fuzz(func(t *testing.T, after, key, otherKey string, size uint8) {
		limit := 1 + int(size%4)
		first, err := parsePage(&limit, after)
		if err != nil {
			if !httperr.Refused(err, http.StatusBadRequest) {
				t.Fatalf("got %v, want a 400", err)
			}
			return
		}
		all := []position{{key, "c-b"}, {otherKey, "c-a"}, {key, "c-a.b"}, {"", "c-d"}, {otherKey + key, "c-c"}}
		want := slices.SortedFunc(slices.Values(all), position.compare)
		want = slices.DeleteFunc(want, func(p position) bool { return p.compare(first.after) <= 0 })

		var got []position
		req, next := httptest.NewRequest(http.MethodGet, "/clusters", nil), first
		for range all {
			c := &call{req: req, header: http.Header{}}
			items := cut(c, slices.Clone(all), next, func(p position) position { return p })
			if got = append(got, items...); len(items) > limit {
				t.Fatalf("a page has %d items, want at most %d", len(items), limit)
			}
			target, _, more := strings.Cut(strings.TrimPrefix(c.header.Get("Link"), "<"), ">")
			if !more {
				break
			}
			req = httptest.NewRequest(http.MethodGet, target, nil)
			if next, err = parsePage(&limit, req.URL.Query().Get("after")); err != nil {
				t.Fatalf("our own Link %s is refused: %v", target, err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the pages add up to %q, want %q", got, want)
		}
	})
}
