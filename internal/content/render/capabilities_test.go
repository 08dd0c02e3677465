package render

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) {
	RunIfChild()
	os.Exit(kubetest.Main(m))
}

func TestAChartSeesItsRealCluster(t *testing.T) {
	t.Parallel()
	config := kubetest.Shared(t, "only").Config()
	version, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	kubetest.Must(t, err)
	// Helm's defaults have the beta version, and no kinds.
	const has = "{{ range list `v1` `apps/v1/Deployment` `apps/v1beta1` }} {{ $.Capabilities.APIVersions.Has . }}{{ end }}"
	content := pack(t, chartWith(configMap("a", "k: {{ .Capabilities.KubeVersion.Version }}"+has)), "", Helm{})
	in := Input{Capabilities: func(ctx context.Context) (Capabilities, error) { return Discover(ctx, config) }}
	expect(t, content, in, `ConfigMap default/a {"k":"`+version.GitVersion+` true true false"}`)
}

func TestAnAPIThatDoesNotAnswerFailsNoChartAndKeepsEarlierAnswers(t *testing.T) {
	t.Parallel()
	cp := kubetest.Shared(t, "only")
	kubetest.Must(t, kubetest.Client(t, cp).Create(t.Context(), kubetest.Object(t, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
		metadata: {name: v1.down.example}, spec: {group: down.example, version: v1, groupPriorityMinimum: 100, versionPriority: 1,
		service: {namespace: default, name: missing}}}`)))
	in := Input{Capabilities: func(ctx context.Context) (Capabilities, error) { return Discover(ctx, cp.Config()) }}
	kubetest.Eventually(t, func() error {
		if c, err := in.Capabilities(t.Context()); !slices.Contains(c.APIVersions, "down.example/v1/*") {
			return fmt.Errorf("the API is not listed as silent: %w", err)
		}
		return nil
	})
	chart := func(text string) []byte { return pack(t, chartWith(configMap("a", "k: is "+text)), "", Helm{}) }
	const has = "{{ range list `down.example/v1` `down.example/v2` `apps/v1/Deployment` `apps/v1/Other` }}{{ " +
		"($.Capabilities.APIVersions).Has . }} {{ end }}"
	expect(t, chart(has+"{{ hasPrefix `v1.` .Capabilities.KubeVersion.GitVersion }}"), in,
		`ConfigMap default/a {"k":"is false false true false true"}`)
	for _, text := range []string{
		"{{ .Capabilities.APIVersions.Has `down.example/v1/Thing` }}",
		"{{ (deepCopy .).Capabilities.APIVersions.Has `down.example/v1/Thing` }}",
		"{{ has `down.example/v1/Thing` .Capabilities.APIVersions }}",
	} {
		in.Revision.Answered = nil
		expect(t, chart(text), in, `ConfigMap default/a {"k":"is false"}`)
		in.Revision.Answered = map[string]bool{"down.example/v1/Thing": true}
		expect(t, chart(text), in, `ConfigMap default/a {"k":"is true"}`)
	}
}
