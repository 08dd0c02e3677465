// This controller imports each ConfigMap as a record. A record that someone deletes must stay deleted.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/examples/racy/operator"
)

const removed = "example.com/removed"

func main() { operator.Run(sync, &corev1.ConfigMap{}) }

func sync(ctx context.Context, c operator.Client, name string) error {
	var source, record corev1.ConfigMap
	if err := c.Get(ctx, operator.In(name), &source); err != nil {
		return client.IgnoreNotFound(err)
	}
	switch err := c.Get(ctx, operator.Out(name), &record); {
	case err == nil && record.DeletionTimestamp == nil:
		return nil
	case err == nil:
		// FIX: a finalizer keeps the record until its removal is noted.
		metav1.SetMetaDataAnnotation(&source.ObjectMeta, removed, "true")
		if err := c.Update(ctx, &source); err != nil {
			return err
		}
		record.Finalizers = nil
		return client.IgnoreNotFound(c.Update(ctx, &record))
	case !apierrors.IsNotFound(err) || source.Annotations[removed] != "":
		return client.IgnoreNotFound(err)
	}
	record.ObjectMeta = metav1.ObjectMeta{Namespace: "out", Name: name, Finalizers: []string{removed}}
	return client.IgnoreAlreadyExists(c.Create(ctx, &record))
}
