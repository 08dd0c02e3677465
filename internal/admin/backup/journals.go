package backup

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// rewindJournals deletes the journal of each Bundle whose spec or values are about to be written, and returns the
// writes with the backup's journals in their place. From a later journal the hub would first offer what clusters have,
// which ends their doubt, and then the backup's content, which they would take for an edit.
func (b *Backup) rewindJournals(ctx context.Context, c *guard.Client, writes []*object) ([]*object, error) {
	rewound, err := b.bundlesChangedBy(writes)
	if err != nil {
		return nil, err
	}
	isRewound := func(obj *object) bool {
		return obj.GroupVersionKind() == configMapKind && !isOwn(obj) && rewound[link.Source(obj.GetAnnotations()[v1alpha1.SourceKey])]
	}
	live, err := kube.ListAll(ctx, c, configMapKind, client.InNamespace(v1alpha1.HubNamespace), client.HasLabels{v1alpha1.HubPartLabel})
	if err != nil {
		return nil, err
	}
	for _, journal := range live {
		if !isRewound(journal) {
			continue
		}
		if err := c.Delete(ctx, journal); err != nil {
			return nil, fmt.Errorf("delete %s: %w", kube.Describe(journal), err)
		}
	}
	writes = slices.DeleteFunc(slices.Clone(writes), isRewound)
	for _, obj := range b.Objects {
		if isRewound(obj) {
			writes = append(writes, obj)
		}
	}
	return writes, nil
}

func (b *Backup) bundlesChangedBy(writes []*object) (map[link.Source]bool, error) {
	written, changed := map[string]bool{}, map[link.Source]bool{}
	for _, obj := range writes {
		written[kube.Describe(obj)] = true
	}
	for _, obj := range b.Objects {
		if obj.GroupVersionKind() != bundleKind {
			continue
		}
		var bundle v1alpha1.Bundle
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &bundle); err != nil {
			return nil, fmt.Errorf("read %s: %w", kube.Describe(obj), err)
		}
		changed[link.BundleSource(bundle.Namespace, bundle.Name)] = slices.ContainsFunc(append(valuesOf(&bundle), obj), func(input *object) bool {
			return written[kube.Describe(input)]
		})
	}
	return changed, nil
}
