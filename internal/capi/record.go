package capi

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

func newRecord(key types.NamespacedName) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: recordName(key)},
		Spec:       v1alpha1.ClusterSpec{DisplayName: key.Name, Origin: &v1alpha1.Origin{Namespace: key.Namespace, Name: key.Name}},
	}
}

// inStep returns a copy of the record that follows the source. Labels that people gave the record stay.
func (w world) inStep(record *v1alpha1.Cluster) *v1alpha1.Cluster {
	record = record.DeepCopy()
	origin := record.Spec.Origin
	controllerutil.AddFinalizer(record, v1alpha1.ImportFinalizer)
	origin.UID, origin.Paused = string(w.source.UID), w.source.paused()
	if origin.Paused {
		return record
	}
	for _, key := range origin.Labels {
		delete(record.Labels, key)
	}
	record.Labels, origin.Labels = labels.Merge(record.Labels, w.source.Labels), slices.Sorted(maps.Keys(w.source.Labels))
	if len(w.tenants) == 1 {
		record.Spec.Tenant = w.tenants[0]
	}
	if nodes := record.Spec.Nodes; nodes == nil || !nodes.FromMachines {
		origin.Machines = nil
	} else if w.machines != nil {
		origin.Machines = w.machines
	}
	return record
}
