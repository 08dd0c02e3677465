package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/nodes"
	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

var must = kubetest.Must

// site is a cluster that tests share, each with node names of its own.
type site struct {
	*testing.T
	kubelet.Cluster
	plane *localkube.ControlPlane
	ctx   context.Context
}

func newSite(t *testing.T) site {
	t.Parallel()
	plane := kubetest.Shared(t, "nodes")
	ctx, cancel := context.WithTimeout(t.Context(), kubetest.Patience)
	t.Cleanup(cancel)
	cluster, err := kubelet.Connect(ctx, plane.Config())
	must(t, err)
	return site{t, cluster, plane, ctx}
}

// kubeconfig writes one with another token.
func (s site) kubeconfig(token string) string {
	admin, err := os.ReadFile(s.plane.Kubeconfig)
	must(s, err)
	path := filepath.Join(s.TempDir(), "kubeconfig")
	must(s, os.WriteFile(path, bytes.ReplaceAll(admin, []byte(s.plane.Token), []byte(token)), 0o600))
	return path
}

type ending struct {
	code           int
	stdout, stderr string
}

func approve(ctx context.Context, stdin string, args ...string) (e ending) {
	var stdout, stderr bytes.Buffer
	root := Root()
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	root.SetArgs(append([]string{"nodes", "approve"}, args...))
	if err := root.ExecuteContext(ctx); err != nil {
		exit, _ := errors.AsType[console.ExitError](err)
		e.code = cmp.Or(exit.Code, 1)
		stderr.WriteString(err.Error())
	}
	e.stdout, e.stderr = stdout.String(), stderr.String()
	return e
}

func (s site) start(ctx context.Context, args ...string) <-chan ending {
	ended := make(chan ending, 1)
	go func() { ended <- approve(ctx, "", append([]string{"--kubeconfig", s.plane.Kubeconfig}, args...)...) }()
	return ended
}

func (e ending) want(t testing.TB, code int, parts ...string) ending {
	t.Helper()
	if e.code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(e.stdout+e.stderr, part) }) {
		t.Fatalf("want status %d with %q, got %d:\n%s\n%s", code, parts, e.code, e.stdout, e.stderr)
	}
	return e
}

func TestANodeJoinsOnlyWithItsLateServingCertificate(t *testing.T) {
	s := newSite(t)
	ended := s.start(s.ctx, "--node", "late=10.0.0.1")
	must(t, s.Obtain(s.ctx, kubelet.Bootstrap("late")))
	must(t, s.Register(s.ctx, "late", "10.0.0.1"))
	select {
	case e := <-ended:
		t.Fatalf("ended with no serving certificate: %+v", e)
	case <-time.After(20 * time.Second):
	}
	must(t, s.Ask(s.ctx, kubelet.Serving("late", "late", "10.0.0.1")))
	(<-ended).want(t, 0, "late: waits for its serving certificate", "was approved for node late", "late: joined", "1 of 1 nodes have joined")
	(<-s.start(s.ctx, "--node", "late=10.0.0.1")).want(t, 0, "late: joined")
}

// exampleRights are those of the role that the manual tells people to use.
func exampleRights(t *testing.T) []rbacv1.PolicyRule {
	data, err := os.ReadFile("../../examples/ansible/role.yaml")
	must(t, err)
	var role rbacv1.ClusterRole
	must(t, yaml.UnmarshalStrict(data, &role))
	return role.Rules
}

func TestARealBootstrapTokenJoinsUnderTheExampleRole(t *testing.T) {
	s := newSite(t)
	must(t, s.Create(s.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bootstrap-token-abc123"}, Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{"token-id": "abc123", "token-secret": "0123456789abcdef", "usage-bootstrap-authentication": "true"},
	}))
	cfg := s.plane.Config()
	cfg.BearerToken = "abc123.0123456789abcdef"
	kubetest.Eventually(t, func() error {
		token, err := client.New(cfg, client.Options{Scheme: scheme.All})
		must(t, err)
		return token.Create(s.ctx, kubelet.Bootstrap("real"))
	})
	ended := s.start(s.ctx, "--kubeconfig", s.kubeconfig(kubetest.Token(t, s.Cluster, exampleRights(t)...)), "--node", "real", "-o", "json")
	kubetest.Eventually(t, func() error {
		var all certificatesv1.CertificateSigningRequestList
		must(t, s.List(s.ctx, &all))
		if !slices.ContainsFunc(all.Items, func(c kubelet.CSR) bool {
			return c.Spec.Username == "system:bootstrap:abc123" && c.Status.Certificate != nil
		}) {
			return errors.New("not issued")
		}
		return nil
	})
	must(t, s.Register(s.ctx, "real", "10.0.1.1"))
	must(t, s.Ask(s.ctx, kubelet.Serving("real", "10.0.1.1")))
	e := (<-ended).want(t, 0, "warning: no address is given")
	var result nodes.Result
	must(t, json.Unmarshal([]byte(e.stdout), &result))
	approved := slices.DeleteFunc(result.Requests, func(r nodes.Request) bool { return r.Outcome != nodes.Approved || !r.Issued })
	if !result.Joined || len(approved) != 2 || strings.Contains(e.stderr, "could not") {
		t.Fatalf("got %+v", e)
	}
}

func TestTheTimeoutSaysWhatEachMissingNodeWaitsFor(t *testing.T) {
	s := newSite(t)
	denied := kubelet.Bootstrap("denied")
	denied.Name = "csr-\x1b[2J"
	must(t, s.Ask(s.ctx, denied))
	must(t, s.Decide(s.ctx, denied, certificatesv1.CertificateDenied))
	must(t, s.Register(s.ctx, "ready"))
	var e ending
	// A loaded machine may need longer than that to read the cluster.
	for timeout := time.Second; e.code != 1 && s.ctx.Err() == nil; timeout *= 2 {
		e = <-s.start(s.ctx, "--node", "absent", "--node", "denied", "--node", "ready", "--timeout", timeout.String())
	}
	e.want(t, 1, "timed out after", "0 of 3 nodes have joined",
		"absent has not joined: it waits for its client certificate: there is no bootstrap request\n",
		`denied has not joined: it waits for its client certificate: bootstrap request "csr-\x1b[2J" was denied: RivalDenied`,
		"ready has not joined: it waits for its serving certificate: there is no serving request\n")
	(<-s.start(s.ctx, "--node", "ready", "--serving=false")).want(t, 0, "ready: joined")
}

func TestBadCredentialsAndMissingRightsEndAtOnce(t *testing.T) {
	s := newSite(t)
	with := func(token string, args ...string) ending {
		return <-s.start(s.ctx, append([]string{"--kubeconfig", s.kubeconfig(token), "--node", "n"}, args...)...)
	}
	with("wrong").want(t, 2, "does not accept the credentials")
	with("wrong", "--watch").want(t, 2, "does not accept the credentials")
	for resource, named := range map[string]string{
		"signers":                             "approve on signers named kubernetes.io/kubelet-serving",
		"certificatesigningrequests/approval": "update on certificatesigningrequests/approval",
		"certificatesigningrequests":          "watch on certificatesigningrequests",
		"nodes":                               "list on nodes",
	} {
		rights := slices.DeleteFunc(exampleRights(t), func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, resource) })
		with(kubetest.Token(t, s.Cluster, rights...)).want(t, 2, named)
	}
}

func TestADryRunReadsAFileAndDecidesNothing(t *testing.T) {
	s := newSite(t)
	csr := kubelet.Bootstrap("dry-1")
	must(t, s.Ask(s.ctx, csr))
	approve(s.ctx, "\ufeffName;IP\r\ndry-1;10.0.2.1\r\ndry-2;10.0.2.2\r\n", "--kubeconfig", s.plane.Kubeconfig, "-f", "-", "--dry-run").
		want(t, 0, "dry-2: is expected with 10.0.2.2", "would be approved for node dry-1", "0 of 2 nodes have joined; this was a dry run")
	if must(t, s.Get(s.ctx, client.ObjectKeyFromObject(csr), csr)); len(csr.Status.Conditions) > 0 {
		t.Fatalf("got %+v", csr.Status)
	}
}

func TestReplacementOpensOnlyTheNodeThatItNames(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"kept", "swapped"} {
		must(t, s.Register(s.ctx, name))
		must(t, s.Ask(s.ctx, kubelet.Bootstrap(name)))
	}
	try := func(replace string) ending {
		return approve(s.ctx, "kept\nswapped\n", "--kubeconfig", s.plane.Kubeconfig, "-f", "-", "--dry-run", "--replace", replace)
	}
	try("swapped").want(t, 0, "would be approved for node swapped", "Node kept already exists")
	try("swapped=2999-01-01T00:00:00Z").want(t, 0, "a machine that asks after 2999")
}

func TestAnAssumptionIsMarked(t *testing.T) {
	var out bytes.Buffer
	showProgress(console.Printer{Out: &out}).Node(nodes.Progress{Name: "a", Joined: true, Assumed: true})
	ending{stdout: out.String()}.want(t, 0, "a: joined (assumed")
}

func TestWatchingGoesOnUntilStopped(t *testing.T) {
	s := newSite(t)
	ctx, stop := context.WithCancel(s.ctx)
	port, err := child.FreePort("127.0.0.1")
	must(t, err)
	address := "127.0.0.1:" + port
	ended := s.start(ctx, "--listen", address, "--watch", "--pattern", "pool-[0-9]+", "--range", "10.0.3.0/24", "--bootstrap-user",
		"installer")
	must(t, s.Join(s.ctx, "pool-1", "10.0.3.1"))
	must(t, s.Obtain(s.ctx, kubelet.Renewal("pool-1")))
	installed := kubelet.Bootstrap("pool-2")
	installed.Spec.Username, installed.Spec.Groups = "installer", nil
	must(t, s.Obtain(s.ctx, installed))
	for path, want := range map[string]string{"/readyz": "200",
		"/metrics": `fairlead_node_requests_total{kind="renewal",outcome="approved"}`} {
		kubetest.Eventually(t, func() error {
			resp, err := http.Get("http://" + address + path)
			must(t, err)
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); !strings.Contains(resp.Status+string(body), want) {
				return fmt.Errorf("%s: %s %.200s: %w", path, resp.Status, body, err)
			}
			return nil
		})
	}
	stop()
	(<-ended).want(t, 0, "node=pool-1 kind=renewal", "outcome=approved")
}

func TestAMistakeEndsWithItsRemedy(t *testing.T) {
	for args, remedy := range map[string]string{
		"":                                    "give --node",
		"worker-1":                            "name each node with --node",
		"--node a,b":                          "not a node name",
		"--node a=":                           "no address after the equals sign",
		"--node a --nod b":                    "nodes approve --help",
		"--node a --timeout -1s":              "or 0 for no limit",
		"--node a --range 10.0.0.0/8":         "belong to a --pattern",
		"--node a --watch --timeout 1m":       "leave out --timeout",
		"--node a --max-lifetime 1m":          "below 10m",
		"--pattern a --range 10.0.0.0/8":      "add --watch",
		"--pattern a --watch":                 "address ranges",
		"-f missing.csv":                      "missing.csv",
		"--node a --kubeconfig missing.yaml":  "missing.yaml",
		"--node a=10.0.0.1 --node a=10.0.0.2": "listed twice",
		"--pattern a --range 10.0.0.0/8 --watch --replace a": "for nodes that are named",
		"--node a --replace a=monday":                        "is not a time",
	} {
		approve(t.Context(), "", strings.Fields(args)...).want(t, 2, remedy)
	}
	approve(t.Context(), strings.Repeat("\n", nodes.MaxFileBytes+1), "-f", "-").want(t, 2, "larger than the limit")
}
