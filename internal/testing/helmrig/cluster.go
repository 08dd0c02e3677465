package helmrig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/pretend"
)

// controllers has none for workloads, whose statuses the pretend kubelet writes.
var controllers = []string{"namespace", "garbagecollector", "serviceaccount", "clusterrole-aggregation", "pvc-protection"}

// noEgress sends every call to a web hook or an aggregated API to a socket that nobody opens. Pods without addresses are
// not enough for an untrusted chart, which may give a web hook a URL, or a Service an external name.
const noEgress = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
  - {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`

// Cluster is one of the two control planes.
type Cluster struct {
	// Objects is an administrator's client, whose writes are not among Writes.
	Objects dynamic.Interface

	rig         *Rig
	plane       *localkube.ControlPlane
	metadata    metadata.Interface
	stopKubelet func()
	audit       auditLog
}

func (r *Rig) startCluster(ctx context.Context, name string) (*Cluster, error) {
	dir := r.path(name + "-settings")
	policy, egress := filepath.Join(dir, "audit.yaml"), filepath.Join(dir, "egress.yaml")
	c := &Cluster{rig: r, audit: auditLog{path: filepath.Join(dir, "audit.log"), touched: map[Ref]bool{}}}
	err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(policy, []byte(auditPolicy), 0o600),
		os.WriteFile(egress, fmt.Appendf(nil, noEgress, filepath.Join(dir, "nowhere")), 0o600),
	)
	if err != nil {
		return nil, err
	}
	c.plane, err = localkube.Start(ctx, localkube.Options{
		Dir: r.path(name), Disposable: true, Controllers: controllers, Progress: os.Stderr,
		APIServerFlags: []string{
			"--audit-policy-file=" + policy, "--audit-log-path=" + c.audit.path, "--audit-log-maxsize=100000",
			"--egress-selector-config-file=" + egress,
		},
	})
	if err != nil {
		return nil, err
	}
	config := c.plane.Config()
	config.UserAgent, config.WarningHandler = "rig", rest.NoWarnings{}
	c.Objects, c.metadata = dynamic.NewForConfigOrDie(config), metadata.NewForConfigOrDie(config)
	c.startKubelet(ctx, config)
	return c, nil
}

func (c *Cluster) startKubelet(ctx context.Context, config *rest.Config) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	complain := func(err error) { fmt.Fprintln(os.Stderr, "pretend kubelet:", err) }
	go func() {
		defer close(stopped)
		kubelet := pretend.Kubelet{RunTime: c.rig.opts.JobTime, Refused: complain}
		if err := kubelet.Run(ctx, config); err != nil {
			complain(err)
		}
	}()
	c.stopKubelet = func() { cancel(); <-stopped }
}

func (c *Cluster) stop() {
	c.stopKubelet()
	c.plane.Stop()
}
