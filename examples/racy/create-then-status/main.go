// This controller opens a Ticket for each ConfigMap, and then gives it a status.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/examples/racy/operator"
)

func main() { operator.Run(sync, &corev1.ConfigMap{}) }

func sync(ctx context.Context, c operator.Client, name string) error {
	var order corev1.ConfigMap
	if err := c.Get(ctx, operator.In(name), &order); err != nil {
		return client.IgnoreNotFound(err)
	}
	ticket := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Ticket", "metadata": map[string]any{"namespace": "out", "name": name},
	}}
	// BUG: that the Ticket exists does not mean that the second write happened.
	if err := c.Create(ctx, ticket); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	ticket.Object["status"] = map[string]any{"seat": order.Data["seat"]}
	return c.Status().Update(ctx, ticket)
}
