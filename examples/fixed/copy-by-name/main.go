// This controller keeps a copy of each immutable ConfigMap.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/examples/racy/operator"
)

const sourceUID = "example.com/source-uid"

func main() { operator.Run(sync, &corev1.ConfigMap{}) }

func sync(ctx context.Context, c operator.Client, name string) error {
	var source, duplicate corev1.ConfigMap
	if err := c.Get(ctx, operator.In(name), &source); client.IgnoreNotFound(err) != nil {
		return err
	}
	if err := c.Get(ctx, operator.Out(name), &duplicate); client.IgnoreNotFound(err) != nil {
		return err
	}
	switch {
	// FIX: the copy belongs to one UID.
	case duplicate.UID != "" && string(source.UID) != duplicate.Annotations[sourceUID]:
		return client.IgnoreNotFound(c.Delete(ctx, &duplicate, client.Preconditions{UID: &duplicate.UID}))
	case duplicate.UID == "" && source.UID != "":
		duplicate.ObjectMeta = metav1.ObjectMeta{Namespace: "out", Name: name, Annotations: map[string]string{sourceUID: string(source.UID)}}
		duplicate.Data = source.Data
		return client.IgnoreAlreadyExists(c.Create(ctx, &duplicate))
	}
	return nil
}
