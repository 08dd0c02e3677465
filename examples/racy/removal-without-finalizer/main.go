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

var seen = map[string]bool{}

func main() { operator.Run(sync, &corev1.ConfigMap{}) }

func sync(ctx context.Context, c operator.Client, name string) error {
	var source, record corev1.ConfigMap
	if err := c.Get(ctx, operator.In(name), &source); err != nil {
		return client.IgnoreNotFound(err)
	}
	switch err := c.Get(ctx, operator.Out(name), &record); {
	case err == nil:
		seen[name] = true
		return nil
	case !apierrors.IsNotFound(err) || source.Annotations[removed] != "":
		return client.IgnoreNotFound(err)
	case seen[name]:
		// BUG: the record is gone already, so until this write lands only this process knows that there was one.
		metav1.SetMetaDataAnnotation(&source.ObjectMeta, removed, "true")
		return c.Update(ctx, &source)
	}
	record.ObjectMeta = metav1.ObjectMeta{Namespace: "out", Name: name}
	return client.IgnoreAlreadyExists(c.Create(ctx, &record))
}
