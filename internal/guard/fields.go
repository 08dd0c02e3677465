package guard

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
)

// TakeFields makes the fields of some managers count as applied by this client, so that its next Apply removes those
// that the manifest lacks. It always takes the fields of the client's own updates, and from may be nil. It updates obj.
func (c *Client) TakeFields(ctx context.Context, obj *unstructured.Unstructured, from func(metav1.ManagedFieldsEntry) bool) error {
	changed, err := TransferFields(obj, c.manager, func(entry metav1.ManagedFieldsEntry) bool {
		ownUpdate := entry.Manager == c.manager && entry.Operation == metav1.ManagedFieldsOperationUpdate
		wanted := from != nil && from(entry)
		return ownUpdate || wanted
	})
	if err != nil || !changed {
		return err
	}
	return c.Update(ctx, obj)
}

// TransferFields edits obj's managed fields, so that those of some managers count as applied by another. It reports
// whether there were any.
func TransferFields(obj *unstructured.Unstructured, to string, from func(metav1.ManagedFieldsEntry) bool) (bool, error) {
	// The library merges one Update entry for each name, so each entry is made to look like that.
	entries, names := obj.GetManagedFields(), sets.New[string]()
	for n, entry := range entries {
		if entry.Subresource == "" && from(entry) {
			entries[n].Manager, entries[n].Operation = fmt.Sprint("fairlead-transfer-", n), metav1.ManagedFieldsOperationUpdate
			names.Insert(entries[n].Manager)
		}
	}
	if names.Len() == 0 {
		return false, nil
	}
	obj.SetManagedFields(entries)
	return true, csaupgrade.UpgradeManagedFields(obj, names, to)
}
