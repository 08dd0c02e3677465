package guard

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const maxEventMessage = 1024

// Event records a Kubernetes Event about obj. Events are a courtesy: a failure is logged, not returned. Nothing is
// merged or rate-limited, so call it on a change and not on every attempt.
func (c *Client) Event(ctx context.Context, obj client.Object, eventType, reason, message string) {
	event, err := c.newEvent(obj, fmt.Sprintf("%x", time.Now().UnixNano()), eventType, reason, message)
	if err == nil {
		err = c.kube.Create(ctx, event)
	}
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "could not record an Event", "object", klog.KObj(obj), "reason", reason)
	}
}

func (c *Client) newEvent(obj client.Object, id, eventType, reason, message string) (*corev1.Event, error) {
	gvk, err := c.kube.GroupVersionKindFor(obj)
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(gvk.Kind) + "." + id, Namespace: cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
		},
		Type: eventType, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), maxEventMessage)], ""),
		Source: corev1.EventSource{Component: c.manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, err
}
