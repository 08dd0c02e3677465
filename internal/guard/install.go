package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AwaitCRD returns once the server serves the kind that the named CustomResourceDefinition defines.
func (c *Client) AwaitCRD(ctx context.Context, name string) error {
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var crd apiextensionsv1.CustomResourceDefinition
		err := c.Get(ctx, client.ObjectKey{Name: name}, &crd)
		if err != nil || !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
			return false, err
		}
		version, err := apihelpers.GetCRDStorageVersion(&crd)
		if err == nil {
			_, err = c.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, version)
		}
		if meta.IsNoMatchError(err) {
			return false, nil // discovery lags a little behind the condition
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("wait for CustomResourceDefinition %s: %w", name, err)
	}
	return nil
}

// Install makes an object match a manifest that ships with Fairlead, whoever made the object. It writes nothing when
// the object is as the last Install left it.
func (c *Client) Install(ctx context.Context, manifest *unstructured.Unstructured) error {
	manifest = manifest.DeepCopy()
	digest := Stamp(manifest)
	err := Retry(ctx, func() error {
		live := &metav1.PartialObjectMetadata{}
		live.SetGroupVersionKind(manifest.GroupVersionKind())
		switch err := c.Get(ctx, client.ObjectKeyFromObject(manifest), live); {
		case client.IgnoreNotFound(err) != nil:
			return err
		case err != nil:
			if _, err = c.ApplyNew(ctx, manifest); errors.Is(err, ErrExists) {
				return ErrStale
			}
			return err
		case live.DeletionTimestamp != nil:
			return errors.New("it is being deleted: try again once it is gone")
		case live.Annotations[DigestKey] == digest && !c.editedSinceApply(live):
			return nil
		}
		_, err := c.Apply(ctx, manifest, live)
		return err
	})
	if err != nil {
		return fmt.Errorf("install %s %s: %w", manifest.GetKind(), manifest.GetName(), err)
	}
	return nil
}

// editedSinceApply reports whether anyone else manages a field outside the status.
func (c *Client) editedSinceApply(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != c.manager && e.Subresource == ""
	})
}

// DigestKey is an annotation that contains the digest of the manifest that was last applied.
const DigestKey = "fairlead.io/applied"

// Stamp annotates a manifest with its own digest, and returns the digest.
func Stamp(manifest *unstructured.Unstructured) string {
	data, _ := json.Marshal(manifest.Object) // it came from JSON
	digest := fmt.Sprintf("%.16x", sha256.Sum256(data))
	manifest.SetAnnotations(labels.Merge(manifest.GetAnnotations(), labels.Set{DigestKey: digest}))
	return digest
}
