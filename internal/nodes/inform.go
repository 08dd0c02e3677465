package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// inform starts the watches, and returns what says that all they first found has been taken in.
func (a *approver) inform(ctx context.Context) ([]cache.DoneChecker, error) {
	handler, err := a.csrs.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: a.onRequest, UpdateFunc: func(_, after any) { a.onRequest(after) },
		DeleteFunc: func(obj any) {
			if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
				a.requests.forget(name.Name, Gone)
				a.changed()
			}
		},
	})
	failed := func(ctx context.Context, r *cache.Reflector, err error) {
		if !a.failIfDenied(ctx, err) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
		}
	}
	if err := errors.Join(err,
		a.csrs.SetWatchErrorHandlerWithContext(failed), a.nodes.SetWatchErrorHandlerWithContext(failed),
		a.nodes.SetTransform(slimNode),
		a.nodes.AddIndexers(cache.Indexers{addressIndex: func(obj any) ([]string, error) {
			return reportedAddresses(obj.(*corev1.Node)), nil
		}}),
	); err != nil {
		return nil, err
	}
	kube.OnChange(a.nodes, func(node *corev1.Node) {
		a.reconsider(node.Name)
		a.changed()
	})
	a.informing.Go(func() { a.csrs.RunWithContext(ctx) })
	a.informing.Go(func() { a.nodes.RunWithContext(ctx) })
	return []cache.DoneChecker{handler.HasSyncedChecker(), a.nodes.HasSyncedChecker()}, nil
}

// readAPIService learns the addresses at which pods reach the API server. The right to read them is optional.
func (a *approver) readAPIService(ctx context.Context) error {
	for try := 1; ; try++ {
		var service corev1.Service
		err := a.kube.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &service)
		switch {
		case err == nil:
			for _, ip := range service.Spec.ClusterIPs {
				a.apiService = append(a.apiService, ipAddress(ip))
			}
			return nil
		case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
			a.log.Warn("could not read the Service kubernetes, so a node with no listed addresses can claim its IP; approval goes on",
				"cause", err)
			return nil
		case try == reviewTries || !worker.Sleep(ctx, time.Duration(try)*200*time.Millisecond):
			return fmt.Errorf("read the Service kubernetes: %w", err)
		}
	}
}

func (a *approver) onRequest(obj any) {
	csr := obj.(*certificatesv1.CertificateSigningRequest)
	if signer := csr.Spec.SignerName; signer == clientSigner || signer == servingSigner {
		a.enqueue(a.requests.observe(csr))
	} else {
		a.requests.forget(csr.Name, Replaced)
	}
}

// slimNode keeps what approval reads. A Node's list of images alone is larger than all of that.
func slimNode(obj any) (any, error) {
	node, ok := obj.(*corev1.Node)
	if !ok {
		return obj, nil
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, CreationTimestamp: node.CreationTimestamp,
			Annotations: map[string]string{CertificateKey: node.Annotations[CertificateKey], ReplacedKey: node.Annotations[ReplacedKey]},
		},
		Status: corev1.NodeStatus{
			Addresses: node.Status.Addresses,
			Conditions: slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool {
				return c.Type != corev1.NodeReady
			}),
		},
	}, nil
}

func (a *approver) reporters(address string) []string {
	names, _ := a.nodes.GetIndexer().IndexKeys(addressIndex, address) // fails only for an unknown index
	return names
}

// failIfDenied ends the run if err comes from bad credentials or a missing right. An admission rule also answers
// 403, but that is the trouble of one request.
func (a *approver) failIfDenied(ctx context.Context, err error) bool {
	if !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
		return false
	}
	err = a.access.check(ctx, a.policy.Load())
	if !errors.Is(err, ErrAccess) {
		return false
	}
	a.fail(err)
	return true
}
