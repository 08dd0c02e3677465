package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/nodes"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

const runLimit = 10 * time.Minute

type bench struct {
	plane   *localkube.ControlPlane
	cluster kubelet.Cluster
}

// way takes all the nodes from nothing to joined, and tells what happened.
type way func(context.Context, []v1alpha1.ExpectedNode) (story string, err error)

type measurement struct {
	took  time.Duration
	story string
}

func (b bench) measure(ctx context.Context, count int, join way) (m measurement, err error) {
	var rival sync.WaitGroup
	defer rival.Wait()
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	if err := errors.Join(b.cluster.DeleteAllOf(ctx, &kubelet.CSR{}), b.cluster.DeleteAllOf(ctx, &corev1.Node{})); err != nil {
		return m, err
	}
	expected := make([]v1alpha1.ExpectedNode, count)
	for i := range expected {
		expected[i] = v1alpha1.ExpectedNode{Name: fmt.Sprint("worker-", i), Addresses: []string{fmt.Sprintf("10.0.%d.%d", i/250, 1+i%250)}}
	}
	b.startRival(ctx, &rival)
	began := time.Now()
	m.story, err = join(ctx, expected)
	m.took = time.Since(began)
	return m, err
}

func each(ctx context.Context, expected []v1alpha1.ExpectedNode, do func(context.Context, v1alpha1.ExpectedNode) error) error {
	kubelets, ctx := errgroup.WithContext(ctx)
	for _, node := range expected {
		kubelets.Go(func() error { return do(ctx, node) })
	}
	return kubelets.Wait()
}

func (b bench) withFairlead(ctx context.Context, expected []v1alpha1.ExpectedNode) (string, error) {
	policy, err := nodes.NewPolicy(link.NodePolicy{Spec: v1alpha1.NodePolicy{Expected: expected}})
	if err != nil {
		return "", err
	}
	var wire kubetest.Wire
	var conflicts atomic.Int64
	wire.Set(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		resp, err := send()
		if err == nil && resp.StatusCode == http.StatusConflict {
			conflicts.Add(1)
		}
		return resp, err
	})
	var result nodes.Result
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		result, err = nodes.Await(ctx, nodes.Options{Config: wire.Config(b.plane.Config()), Log: slog.Default()}, policy, nodes.Observer{})
		return err
	})
	both.Go(func() error {
		return each(ctx, expected, func(ctx context.Context, node v1alpha1.ExpectedNode) error {
			return b.cluster.Join(ctx, node.Name, node.Addresses...)
		})
	})
	if err := both.Wait(); err != nil {
		return "", err
	}
	outcomes := map[nodes.Outcome]int{}
	for _, r := range result.Requests {
		outcomes[r.Outcome]++
	}
	ours, theirs := outcomes[nodes.Approved], outcomes[nodes.ApprovedByAnother]
	if !result.Joined || ours+theirs != 2*len(expected) {
		return "", fmt.Errorf("joined: %t, outcomes: %v", result.Joined, outcomes)
	}
	return fmt.Sprintf("%d approved, %d by the rival, %d conflicts, %d notes on Nodes", ours, theirs, conflicts.Load(), len(wire.Writes(http.MethodPatch))), nil
}

// directly has each kubelet approve its own requests the moment it has made them.
func (b bench) directly(ctx context.Context, expected []v1alpha1.ExpectedNode) (string, error) {
	var ours, conflicts atomic.Int64
	obtain := func(ctx context.Context, csr *kubelet.CSR) error {
		err := b.cluster.Ask(ctx, csr)
		for err == nil && len(csr.Status.Conditions) == 0 {
			if err = b.cluster.Decide(ctx, csr, certificatesv1.CertificateApproved); err == nil {
				ours.Add(1)
			} else if apierrors.IsConflict(err) {
				conflicts.Add(1)
				csr.Status.Conditions = nil
				err = b.cluster.Get(ctx, client.ObjectKeyFromObject(csr), csr)
			}
		}
		if err != nil {
			return err
		}
		return b.cluster.AwaitCertificate(ctx, csr)
	}
	err := each(ctx, expected, func(ctx context.Context, node v1alpha1.ExpectedNode) error {
		addresses := append([]string{node.Name}, node.Addresses...)
		note := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, nodes.CertificateKey, time.Now().Format(time.RFC3339))
		if err := obtain(ctx, kubelet.Bootstrap(node.Name)); err != nil {
			return err
		}
		if err := b.cluster.Register(ctx, node.Name, addresses...); err != nil {
			return err
		}
		if err := obtain(ctx, kubelet.Serving(node.Name, addresses...)); err != nil {
			return err
		}
		return b.cluster.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, client.RawPatch(types.MergePatchType, note))
	})
	return fmt.Sprintf("%d approved, %d by the rival, %d conflicts", ours.Load(), int64(2*len(expected))-ours.Load(), conflicts.Load()), err
}
