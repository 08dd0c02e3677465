package main

import (
	"context"
	"sync"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

// startRival has another controller touch every request on sight, until ctx ends: it approves every second one, and
// labels the others. Its own lost races are not failures.
func (b bench) startRival(ctx context.Context, running *sync.WaitGroup) {
	informer := kube.NewInformer(b.cluster, &kubelet.CSR{}, &certificatesv1.CertificateSigningRequestList{})
	seen := 0
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) { // fails only once stopped
		csr := obj.(*kubelet.CSR).DeepCopy()
		if seen++; seen%2 == 0 {
			running.Go(func() { _ = b.cluster.Decide(ctx, csr, certificatesv1.CertificateApproved) })
			return
		}
		running.Go(func() {
			_ = b.cluster.Patch(ctx, csr, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"seen":"yes"}}}`)))
		})
	}})
	running.Go(func() { informer.RunWithContext(ctx) })
	cache.WaitFor(ctx, "", informer.HasSyncedChecker())
}
