package guard

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EventOnce records an Event unless the same one, about the same object, is still stored. So a restart or a second
// replica adds nothing. It needs no right to read Events, but then sends a create to find out.
func (c *Client) EventOnce(ctx context.Context, obj client.Object, eventType, reason, message string) error {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", obj.GetUID(), reason, message))
	event, err := c.newEvent(obj, fmt.Sprintf("%.12x", digest), eventType, reason, message)
	if err != nil {
		return err
	}
	if stored := c.Get(ctx, client.ObjectKeyFromObject(event), &corev1.Event{}) == nil; stored {
		return nil
	}
	return client.IgnoreAlreadyExists(c.kube.Create(ctx, event))
}
