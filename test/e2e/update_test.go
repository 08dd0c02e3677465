package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func clusterNamed(id string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: id}}
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	inParallel(t, 200, func(i int) error {
		// The rival writes past the hub, so that the hub's own queue does not hide the conflicts.
		if i%4 == 0 {
			if err := f.kube.Patch(t.Context(), clusterNamed("c-a"), mergePatch(fmt.Sprintf(`{"metadata":{"annotations":{"rival%d":"x"}}}`, i))); err != nil {
				return err
			}
		}
		return f.call("PATCH", "/clusters/c-a", fmt.Sprintf(`{"facts":{"f%d":"x"},"dynamicFacts":{"d%[1]d":1}}`, i)).is(200)
	})
	got := f.call("GET", "/clusters/c-a", "").cluster()
	equal(t, []int{len(got.Facts), len(got.DynamicFacts), len(got.Annotations)}, []int{200, 200, 50})
}

func TestPatchIsAMergePatch(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab","displayName":"A","facts":{"a":"1","b":"2"},"dynamicFacts":{"v":{"major":1,"minor":2}}}`).want(201)
	f.call("POST", "/clusters/c-a/compileMeta", `{"lastCompile":"2030-01-02T04:05:06.789+01:00","global":{"gitSha":"abc"}}`).want(204)
	got := f.call("PATCH", "/clusters/c-a", `{"displayName":null,"facts":{"a":null,"c":"3"},"dynamicFacts":{"v":{"minor":null,"big":9007199254740993,"all":[{"x":null}]}}}`).
		want(200, `"dynamicFacts":{"v":{"all":[{"x":null}],"big":9007199254740993,"major":1}}`, `"compileMeta":{"lastCompile":"2030-01-02T03:05:06Z","global":{"gitSha":"abc"}`).cluster()
	equal(t, []any{got.DisplayName, got.Facts}, []any{"", restapi.Strings{"b": "2", "c": "3"}})
}

func TestAPatchDoesNotLandOnANamesake(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	f.wire.Once(http.MethodPut, "/clusters/c-a", kubetest.Before(func() {
		if err := errors.Join(f.kube.Delete(t.Context(), clusterNamed("c-a")), f.kube.Create(t.Context(), clusterNamed("c-a"))); err != nil {
			t.Error(err)
		}
	}))
	f.call("PATCH", "/clusters/c-a", `{"facts":{"for":"the old one"}}`).want(404)
	equal(t, f.call("GET", "/clusters/c-a", "").want(200).cluster().Facts, restapi.Strings{})
}

func TestPutKeepsWhatItsBodyCannotKnow(t *testing.T) {
	f := newFleet(t)
	url := f.call("PUT", "/clusters/a", `{"tenant":"t-lab","id":"ignored","labels":{"l":"1"},"facts":{"old":"1"},"annotations":{"old":"1"}}`).want(201, `"id":"c-a"`).cluster().InstallURL
	f.call("PATCH", "/clusters/c-a", `{"gitRepo":{"deployKey":"ssh-rsa AAAA\n"},"dynamicFacts":{"d":1}}`).want(200)
	got := f.call("PUT", "/clusters/a", `{"tenant":"t-lab","facts":{"new":"2"}}`).want(200, `"dynamicFacts":{"d":1}`).cluster()
	equal(t, []any{got.Facts, got.Annotations, got.Labels, got.GitRepo.DeployKey, got.InstallURL},
		[]any{restapi.Strings{"new": "2"}, restapi.Strings{}, restapi.Strings{"l": "1"}, "ssh-rsa AAAA\n", url})
	equal(t, f.call("PUT", "/clusters/c-a", `{"tenant":"t-lab","labels":{}}`).want(200).cluster().Labels, restapi.Strings{})
}

func TestConcurrentPutsCreateOnceAndNeverConflict(t *testing.T) {
	f := newFleet(t)
	codes := make([]int, 16)
	inParallel(t, len(codes), func(i int) error {
		codes[i] = f.call("PUT", "/clusters/c-a", fmt.Sprintf(`{"tenant":"t-lab","displayName":"%d"}`, i)).code
		return nil
	})
	slices.Sort(codes)
	equal(t, codes, append(slices.Repeat([]int{200}, 15), 201))
}

func TestATenantThroughItsLife(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/tenants", `{"id":"shop","namespaces":["shop"],"gitRepo":{"url":"ssh://git@git.example/shop/config.git","deployKey":"dropped"}}`).
		want(201, `"gitRepo":{"type":"auto","url":"ssh://git@git.example/shop/config.git"}`)
	f.call("PATCH", "/tenants/t-shop", `{"displayName":"Shop","gitRepo":{"revision":"v2"}}`).want(200, `"revision":"v2"`, "config.git")
	f.call("PUT", "/tenants/t-shop", `{"displayName":"Store"}`).want(200)
	equal(t, decoded[[]restapi.Tenant](f.call("GET", "/tenants", "")), []restapi.Tenant{{ID: "t-lab"}, {ID: "t-shop", DisplayName: "Store", Namespaces: []string{"shop"}}})
	fired := f.wire.Once(http.MethodDelete, "/tenants", kubetest.LoseReply)
	f.call("DELETE", "/tenants/t-shop", "").want(204)
	<-fired
	f.call("GET", "/tenants/t-shop", "").want(404)
	f.call("DELETE", "/tenants/t-shop", "").want(404)
}
