package registry

import (
	"encoding/json"
	"maps"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// damaged replaces a stretch of s with other bytes.
func damaged(t *rapid.T, s string) string {
	from := rapid.IntRange(0, len(s)).Draw(t, "from")
	to := rapid.IntRange(from, len(s)).Draw(t, "to")
	return s[:from] + rapid.StringOfN(rapid.RuneFrom([]rune("{}[]\":,.\\ \n0aA-_é\x00")), 0, 3, -1).Draw(t, "junk") + s[to:]
}

func TestADamagedBodyIsReadOrRefusedWith400(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const clean = `{"id":"a","facts":{"k":"v"},"dynamicFacts":{"d":[1,{"e":null}]},` +
			`"compileMeta":{"lastCompile":"2030-01-02T03:04:05Z"}}`
		b, err := parseBody([]byte(damaged(t, clean)))
		if err == nil {
			err = decode(b.data, &restapi.ClusterInput{})
		}
		if err != nil && !httperr.Refused(err, http.StatusBadRequest) {
			t.Fatal(err)
		}
	})
}

func TestAMergePatchOfFactsSetsAndRemovesExactlyItsKeys(t *testing.T) {
	key := rapid.StringMatching(`[a-c~/."]{0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		facts := rapid.MapOf(key, rapid.String()).Draw(t, "facts")
		patch := rapid.MapOf(key, rapid.Ptr(rapid.String(), true)).Draw(t, "patch")
		data, _ := json.Marshal(map[string]any{"facts": patch})
		got, err := mergePatch(restapi.ClusterInput{Tenant: "t", Facts: maps.Clone(facts)}, data)
		for k, value := range patch {
			if delete(facts, k); value != nil {
				facts[k] = *value
			}
		}
		if err != nil || got.Tenant != "t" || !maps.Equal(got.Facts, facts) {
			t.Fatalf("got %+v, %v; want facts %v", got, err, facts)
		}
	})
}

func TestOnlyTheExactTokenOfTheVeryClusterPasses(t *testing.T) {
	issuer := tokens{key: []byte("key"), ttl: time.Hour}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z]([a-z.-]{0,9}[a-z])?`).Draw(t, "name")
		cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", CreationTimestamp: metav1.Now()}}
		token := issuer.issue(cluster)
		passes := func(hub tokens, token string, cluster *v1alpha1.Cluster) bool {
			got, err := hub.clusterOf(token)
			return err == nil && got == name && hub.check(token, cluster) == nil
		}
		namesake, reissued := cluster.DeepCopy(), cluster.DeepCopy()
		namesake.UID, reissued.Spec.Enrolment = "other", &v1alpha1.Enrolment{Nonce: "n"}
		if !passes(issuer, token, cluster) || passes(issuer, token, namesake) || passes(issuer, token, reissued) ||
			passes(tokens{[]byte("other"), time.Hour}, token, cluster) {
			t.Fatal("the token is not bound to its hub, UID and nonce")
		}
		if other := damaged(t, token); other != token && passes(issuer, other, cluster) {
			t.Fatalf("%q passed", other)
		}
	})
}

func TestGeneratedIDsAreValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if err := checkID(generateID("c-", rapid.String().Draw(t, "seed"), 0)); err != nil {
			t.Fatal(err)
		}
	})
}
