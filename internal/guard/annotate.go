package guard

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Annotate sets one annotation on the object of obj's UID, whatever else it contains by now. Unlike an update it cannot
// drop fields that this program does not know. It leaves obj as it is.
func (c *Client) Annotate(ctx context.Context, obj client.Object, key, value string) error {
	if obj.GetUID() == "" {
		return errUnguarded
	}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {UID: obj.GetUID(), Annotations: map[string]string{key: value}}})
	if err != nil {
		return err
	}
	return classify(c.kube.Patch(ctx, obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, patch)))
}
