package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestABadRequestNamesItsCauseAndStoresNothing(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	stored := func() string {
		return string(f.call("GET", "/clusters", "").body) + string(f.call("GET", "/tenants", "").body)
	}
	before := stored()
	for _, c := range []struct {
		request, body string
		code          int
		reason        string
	}{
		{"POST /clusters", "{\n\"tenant\":", 400, "not valid JSON"},
		{"POST /clusters", "", 400, "not valid JSON"},
		{"POST /clusters", `{"tenant":"t-lab"} {}`, 400, "not valid JSON"},
		{"POST /clusters", `["c-b"]`, 400, "not a JSON object"},
		{"POST /clusters", "{\"tenant\":\"t-lab\",\"displayName\":\"Z\xfcrich\"}", 400, "UTF-8"},
		{"POST /clusters", `{"id":"c-b"}`, 400, "'tenant' is missing"},
		{"POST /clusters", `{"tenant":"t-lab","tenant":"t-other"}`, 400, "duplicate field 'tenant'"},
		{"POST /clusters", `{"tenant":"t-nobody"}`, 422, "tenant 't-nobody' does not exist"},
		{"POST /clusters", `{"tenant":"../t-lab"}`, 422, "does not exist"},
		{"POST /clusters", `{"tenant":"t-lab","id":"Edge 7"}`, 422, "id 'c-Edge 7' is invalid"},
		{"POST /clusters", `{"tenant":"t-lab","id":"` + strings.Repeat("x", 62) + `"}`, 422, "at most 63"},
		{"POST /clusters", `{"tenant":"t-lab","facts":{"nodes":3}}`, 400, "holds a JSON number where a string belongs"},
		{"POST /clusters", `{"tenant":"t-lab","facts":{"nodes":null}}`, 400, "'facts.nodes' is null"},
		{"POST /clusters", `{"tenant":"t-lab","labels":{"not a key":""}}`, 422, "metadata.labels"},
		{"POST /clusters", `{"tenant":"t-lab","installURL":"x"}`, 400, "installURL"},
		{"POST /clusters", `{"tenant":"t-lab","gitRepo":{"url":"git@host:a/b.git"}}`, 400, "gitRepo.url"},
		{"POST /clusters", `{"tenant":"t-lab","displayName":"` + strings.Repeat("x", 1<<20) + `"}`, 413, "limit of 1024 KiB"},
		{"POST /clusters", `{"tenant":"t-lab","dynamicFacts":{"a":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}}`, 400, "nested"},
		{"POST /tenants", `{"gitRepo":{"type":"auto"}}`, 400, "gitRepo.url is missing"},
		{"POST /tenants", `{"namespaces":["Not_One"]}`, 422, "spec.namespaces[0]"},
		{"PUT /clusters/c-a", `{"tenant":"t-nobody"}`, 422, "does not exist"},
		{"PUT /clusters/UPPER", `{"tenant":"t-lab"}`, 422, "is invalid"},
		{"PATCH /clusters/c-a", `{"facts":{"a":"b"},"colour":null}`, 400, "unknown field 'colour'"},
		{"PATCH /clusters/c-a", `{"facts":{"a":"b"},"tenant":"t-lab"}`, 400, "'tenant' cannot be set"},
		{"PATCH /clusters/c-a", `{"facts":{"a":"b"},"gitRepo":{"deployKey":"ssh-rsa AAAA me@host"}}`, 400, "comment"},
		{"PATCH /clusters/c-a", `{"facts":{"a":"b"},"displayName":"` + strings.Repeat("x", 257) + `"}`, 422, "spec.displayName"},
		{"PATCH /clusters/c-a", `null`, 400, "not a JSON object"},
		{"PATCH /clusters/c-b", `{}`, 404, "cluster 'c-b' not found"},
		{"GET /clusters/a%25b", "", 404, "not found"},
		{"GET /clusters?sort_by=colour", "", 400, "sort_by"},
		{"GET /bundles/default/b?limit=many", "", 400, "limit"},
		{"GET /bundles/default/b", "", 404, "bundle 'b' not found"},
		{"GET /install/agent.json", "", 400, "token"},
		{"GET /install/agent.json?token=c-a.guess", "", 401, "not one of this hub's"},
		{"GET /nowhere", "", 404, "no such route"},
		{"DELETE /clusters", "", 405, "GET, POST"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if err := f.call(method, path, c.body).is(c.code, `{"reason":`, c.reason); err != nil {
			t.Errorf("%s %.80s: %v", c.request, c.body, err)
		}
	}
	f.call("PATCH", "/clusters/c-a", `{}`, "Content-Type", "application/json").want(400, "merge-patch+json")
	f.call("POST", "/clusters", `{"tenant":"t-lab"}`, "Idempotency-Key", strings.Repeat("k", 256)).want(400, "Idempotency-Key")
	f.call("POST", "/clusters", `{"tenant":"t-lab","displayName":"`+strings.Repeat("x", 50<<20)+`"}`).want(413, "limit of 1024 KiB")
	tooLong := f.call("POST", "/clusters", `{"tenant":"t-lab","displayName":"`+strings.Repeat("x", 257)+`"}`).want(422)
	equal(t, decoded[map[string]string](tooLong)["reason"], "spec.displayName: Too long: may not be more than 256 bytes")
	equal(t, stored(), before)

	big := func(name string) string { return fmt.Sprintf(`{"facts":{%q:%q}}`, name, strings.Repeat("x", 900<<10)) }
	f.call("PATCH", "/clusters/c-a", big("first")).want(200)
	f.call("PATCH", "/clusters/c-a", big("second")).want(413, "too large to store")
}

func TestABodyAsWindowsSavesItReadsLikeACleanOne(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/clusters", "\ufeff{\r\n\"id\": \"c-a\",\r\n\"tenant\": \"t-lab\"\r\n}\r\n", "Content-Type", "application/json; charset=utf-8").want(201, `"id":"c-a"`)
}

func TestWithoutKubernetesTheHubSaysSoAndBlamesNoToken(t *testing.T) {
	f := newFleet(t)
	f.wire.Set(kubetest.LoseRequest)
	defer f.wire.Set(nil)
	f.call("GET", "/clusters", "", as("not-seen-before")...).want(http.StatusServiceUnavailable, "could not be checked")
	f.call("GET", "/readyz", "").want(http.StatusServiceUnavailable)
	f.call("GET", "/healthz", "").want(200, "ok")
}

func TestABadBundleSaysWhyAndDisturbsNoOther(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	nameless := f.create(f.bundle(m.configMap("never", "1"), "{apiVersion: v1, kind: ConfigMap}"))
	refused := f.create(f.bundle(m.configMap("beside", "1"), m.configMap("Not_A_Name", "1")))
	misspelt := f.create(f.bundle("{apiVersion: v1, kind: Service, metadata: {name: misspelt}, spek: {}}"))
	unserved := f.create(f.bundle("{apiVersion: nobody.example/v1, kind: Thing, metadata: {name: x}}"))
	homeless := f.create(f.bundle("{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: nowhere}}"))
	f.deliver(m.configMap("good", "1"))

	f.awaitBundle(nameless, v1alpha1.ReasonInvalidManifest, "resources[1] (ConfigMap): metadata.name is missing")
	f.awaitBundle(refused, v1alpha1.ReasonFailed, "c-one: apply ConfigMap "+m.ns+"/Not_A_Name", "RFC 1123")
	f.awaitBundle(misspelt, v1alpha1.ReasonFailed, "apply Service default/misspelt", "spek")
	f.awaitBundle(unserved, v1alpha1.ReasonFailed, "apply Thing x", "does not serve this kind")
	f.awaitBundle(homeless, v1alpha1.ReasonFailed, "namespace nowhere does not exist")
	f.awaitEvent(f.kube, refused.Name, v1alpha1.ReasonFailed)
	m.await(m.configMap("beside", "1"))
	if m.find(m.configMap("never", "")) != nil {
		t.Error("part of a Bundle that does not render was applied")
	}
}

func TestTheAPIServerRefusesMalformedObjects(t *testing.T) {
	f := newFleet(t)
	for manifest, want := range map[string]string{
		"kind: Bundle, metadata: {name: b, namespace: default}, spec: {resources: []}":                               "spec.clusterSelector: Required",
		"kind: Bundle, metadata: {name: b, namespace: default}, spec: {clusterSelector: {}, onSourceReplaced: Keep}": "Recreate",
		"kind: Bundle, metadata: {name: b, namespace: default}, spec: {clusterSelector: {}, resources: [text]}":      "spec.resources[0]",
		"kind: Bundle, metadata: {name: b, namespace: default}, spec: {clusterSelector: {matchLabels: {env: }}}":     "perhaps because a value is missing",
		// The hub could not read such a time, and with it no list of Clusters.
		"kind: Cluster, metadata: {name: c}, spec: {compileMeta: {lastCompile: '2030-01-01t10:00:00z'}}": "lastCompile",
		"kind: Cluster, metadata: {name: c}, spec: {enrolment: {expires: '2030-01-01T10:00:00+99:00'}}":  "expires",
		"kind: Cluster, metadata: {name: " + strings.Repeat("c", 64) + "}":                               "at most 63",
	} {
		must(t, contains(fmt.Sprint(f.kube.Create(t.Context(), kubetest.Object(t, "{apiVersion: fairlead.io/v1alpha1, "+manifest+"}"))), want))
	}
	// The server would drop each of these fields, and leave a selector that picks more than was meant.
	for _, spec := range []string{
		"clusterSelector: {matchLabel: {env: staging}}",
		"clusterSelector: {env: staging}",
		"clusterSelector: {matchLabels: null, env: staging}",
		"clusterSelector: {matchLabels: {a: b}, matchExpression: [{key: env, operator: Exists}]}",
		"clusterSelector: {}, overrides: [{clusterSelector: {MatchLabels: {env: staging}}}]",
		"clusterSelector: {}, rollout: {waves: [{clusterSelector: {labels: {ring: canary}}}]}",
	} {
		const head = "apiVersion: fairlead.io/v1alpha1, kind: Bundle, metadata: {name: b, namespace: default}"
		bundle := kubetest.Object(t, "{"+head+", spec: {"+spec+"}}")
		must(t, contains(fmt.Sprint(f.kube.Create(t.Context(), bundle)), "clusterSelector", "only matchLabels and matchExpressions"))
	}
	must(t, contains(fmt.Sprint(f.kube.Patch(t.Context(), f.create(f.bundle("{}")), mergePatch(`{"spec":{"resources":null}}`))), "write resources: []"))
}

func TestSecretsAndTokensReachNoLogOrStatus(t *testing.T) {
	f := newFleet(t)
	m := f.workload("one")
	installURL := f.register(m.id).InstallURL
	m.install(installURL)
	m.start()
	// The server quotes the value when it refuses this field.
	b := f.create(f.bundle("{apiVersion: v1, kind: Secret, metadata: {name: leaky}, stringData: {key: swordfish}, immutable: hunter2}"))
	f.awaitBundle(b, v1alpha1.ReasonFailed, "apply Secret default/leaky")
	_, token, _ := strings.Cut(installURL, "token=c-one.")
	shown := f.logs.String() + fmt.Sprint(b.Status) + string(f.call("GET", "/bundles/fairlead-system/"+b.Name, "").want(200).body) + string(f.call("GET", "/metrics", "").body)
	for _, secret := range []string{"hunter2", "swordfish", token, f.plane.Token} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s was shown", secret)
		}
	}
}
