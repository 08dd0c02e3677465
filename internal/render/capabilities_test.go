package render

import (
	"context"
	"os"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/fairlead-io/fairlead/internal/kubetest"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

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
