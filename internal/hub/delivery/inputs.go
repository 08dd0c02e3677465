package delivery

import (
	"maps"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// gatherPerCluster is how long changes to Clusters collect, for each cluster in the fleet. A snapshot costs time in
// proportion to the fleet, so this keeps a wave of registrations from taking a whole core.
const gatherPerCluster = 20 * time.Microsecond

// followClusters wakes the publisher for what can change an index, and otherwise only the writer of statuses.
func (t *term) followClusters() {
	var gathering atomic.Bool
	changed := func(any) {
		if gathering.Swap(true) {
			return
		}
		var wait time.Duration
		if last := t.published.Load(); last != nil {
			wait = time.Duration(len(last.members)) * gatherPerCluster
		}
		time.AfterFunc(wait, func() {
			gathering.Store(false)
			t.inputsChanged.Raise()
		})
	}
	// Neither call fails on an informer that has yet to run. A write without managedFields leaves them as they are.
	_ = t.clusters.SetTransform(func(obj any) (any, error) {
		if cluster, ok := obj.(*v1alpha1.Cluster); ok {
			cluster.ManagedFields = nil
		}
		return obj, nil
	})
	_, _ = t.clusters.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(before, after any) {
		was, is := before.(*v1alpha1.Cluster), after.(*v1alpha1.Cluster)
		if was.UID == is.UID && was.Generation == is.Generation && maps.Equal(was.Labels, is.Labels) && is.DeletionTimestamp == nil {
			t.statusChanged.Raise()
		} else {
			changed(after)
		}
	}})
}
