// Package rogue writes to Kubernetes in each way that the linter must refuse outside package guard.
package rogue

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	_ "k8s.io/client-go/tools/record" // refused
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Write never runs.
func Write(
	ctx context.Context, c client.Client, w client.WithWatch, typed kubernetes.Interface, d dynamic.ResourceInterface, r *rest.RESTClient,
) {
	_ = c.Create(ctx, nil)                                                         // refused
	_ = w.Delete(ctx, nil)                                                         // refused
	_ = c.Status().Update(ctx, nil)                                                // refused
	_, _ = controllerutil.CreateOrUpdate(ctx, c, nil, nil)                         // refused
	_, _ = typed.CoreV1().Pods("x").UpdateStatus(ctx, nil, metav1.UpdateOptions{}) // refused
	_ = d.Delete(ctx, "x", metav1.DeleteOptions{})                                 // refused
	_ = r.Put()                                                                    // refused
	_ = c.Get(ctx, client.ObjectKey{}, nil)
}
