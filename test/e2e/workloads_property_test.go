package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// shape is a manifest with a place for each part, which is one of several choices. Each choice has its field in the
// manifest, since a field that the manifest leaves out is anyone's.
type shape struct {
	apiVersion, kind, body string
	parts                  [][]string
	// optional are parts that a Bundle may also leave out. Nobody edits those by hand.
	optional []string
}

var (
	container = [][]string{
		{"image: one", "image: two"},
		{"env: [{name: A, value: x}]", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]"},
		{"ports: [{name: http, containerPort: 80}]", "ports: [{name: http, containerPort: 8080}]", "ports: [{name: http, containerPort: 80, protocol: UDP}]"},
		{"livenessProbe: {httpGet: {port: 80}}", "livenessProbe: {tcpSocket: {port: 80}}", "livenessProbe: {exec: {command: [ok]}}"},
		{"emptyDir: {}", "configMap: {name: c}", "secret: {secretName: s}"},
	}
	workload = `spec: {replicas: 0, %s, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
		spec: {containers: [{name: app, %s, %s, %s, %s}], volumes: [{name: v, %s}]}}, %s}`
	shapes = []shape{
		{"apps/v1", "Deployment", workload, append([][]string{{
			"strategy: {type: Recreate}", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}",
			"strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}",
		}}, container...), []string{"minReadySeconds: 3", "revisionHistoryLimit: 2"}},
		{"apps/v1", "StatefulSet", workload, append([][]string{{
			"updateStrategy: {type: OnDelete}", "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}",
		}}, container...), []string{"minReadySeconds: 3", "ordinals: {start: 1}"}},
		{"v1", "Service", "spec: {%s, ports: [%s], %s, %s}", [][]string{
			{"type: ClusterIP", "type: NodePort, externalTrafficPolicy: Local", "type: NodePort, externalTrafficPolicy: Cluster"},
			{"{name: http, port: 80, targetPort: 80}", "{name: http, port: 8080, targetPort: web}", "{name: http, port: 80, targetPort: 80, protocol: UDP}"},
			{"sessionAffinity: None", "sessionAffinity: ClientIP"},
		}, []string{"selector: {a: b}", "publishNotReadyAddresses: true"}},
		{"v1", "Secret", "%s, %s", [][]string{{"data: {a: eA==}", "data: {a: eQ==}"}}, []string{"stringData: {b: x}", "stringData: {c: x}"}},
	}
)

// draw returns a manifest. With optional, that is the optional part.
func (s shape) draw(random *rand.Rand, m *member, name, optional string) string {
	var parts []any
	for _, choices := range s.parts {
		parts = append(parts, choices[random.IntN(len(choices))])
	}
	return m.in(s.apiVersion, s.kind, name, fmt.Sprintf(s.body, append(parts, optional)...))
}

// substance is an object without what the server allocates.
func substance(t *testing.T, obj *unstructured.Unstructured) (kept map[string]any) {
	data, err := json.Marshal(map[string]any{"spec": obj.Object["spec"], "data": obj.Object["data"]})
	must(t, err)
	must(t, json.Unmarshal(data, &kept))
	if spec, _ := kept["spec"].(map[string]any); obj.GetKind() == "Service" {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
		for _, port := range spec["ports"].([]any) {
			delete(port.(map[string]any), "nodePort")
		}
	}
	return kept
}

func TestAnObjectEndsAsAFreshCreateWhateverWasEdited(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	seed, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 0))
	for _, s := range shapes {
		optional := s.optional[0]
		last := s.draw(random, m, "subject", optional)
		b, story := f.create(f.bundle(last)), []string{"create " + last}
		for range 25 {
			fresh := kubetest.Object(t, strings.Replace(last, "name: subject", "name: fresh", 1))
			must(t, m.kube.Create(t.Context(), fresh, client.DryRunAll))
			eventually(t, func() error {
				live := m.find(last)
				if live == nil {
					return fmt.Errorf("the %s is missing", s.kind)
				}
				if diff := cmp.Diff(substance(t, fresh), substance(t, live)); diff != "" {
					return fmt.Errorf("seed %d, after\n%s\n(-fresh +live)\n%s", seed, strings.Join(story, "\n"), diff)
				}
				return nil
			})
			if random.IntN(2) == 0 {
				optional = append(s.optional, "")[random.IntN(len(s.optional)+1)]
				last = s.draw(random, m, "subject", optional)
				story = append(story, "edit to "+last)
				f.edit(b, last)
				continue
			}
			// As kubectl edit does, this keeps the marks and replaces the rest.
			theirs := s.draw(random, m, "subject", optional)
			story = append(story, "by hand to "+theirs)
			eventually(t, func() error {
				edited := kubetest.Object(t, theirs)
				edited.Object["metadata"] = m.find(last).Object["metadata"]
				return m.kube.Update(t.Context(), edited, client.FieldOwner("kubectl-edit"))
			})
		}
	}
}
