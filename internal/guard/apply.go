package guard

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// noVersion is a resourceVersion that no stored object has.
const noVersion = "9223372036854775807"

// ApplyNew creates an object by server-side apply, and returns ErrExists rather than take over one that has the name.
//
// The server checks an apply's resourceVersion only against an object that exists, so an impossible version makes the
// apply create-only. Unlike a plain create, it records our fields as applied, so that a later Apply can remove them.
func (c *Client) ApplyNew(ctx context.Context, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := c.apply(ctx, manifest, &metav1.ObjectMeta{ResourceVersion: noVersion})
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil, raceError{ErrExists, err}
	}
	return stored, err
}

// Apply forces manifest onto the object that was read as over, if it is still exactly that. It never creates.
func (c *Client) Apply(ctx context.Context, manifest *unstructured.Unstructured, over metav1.Object) (*unstructured.Unstructured, error) {
	if over.GetUID() == "" || over.GetResourceVersion() == "" {
		return nil, errUnguarded
	}
	stored, err := c.apply(ctx, manifest, over)
	return stored, classify(err)
}

func (c *Client) apply(ctx context.Context, manifest *unstructured.Unstructured, over metav1.Object) (*unstructured.Unstructured, error) {
	obj := manifest.DeepCopy()
	obj.SetUID(over.GetUID())
	obj.SetResourceVersion(over.GetResourceVersion())
	if err := c.kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.ForceOwnership); err != nil {
		return nil, err
	}
	return obj, nil
}
