package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

// side is what is known of one cluster during one life of a release.
type side struct {
	cluster *helmrig.Cluster
	// now is the state in this step, and past has the state at the end of each earlier one.
	now  state
	past []state
	// writes are those of this step.
	writes []helmrig.Write
	// hooks are those of any revision so far.
	hooks map[hookID]bool
}

// state is all that is compared, by name: live objects, Jobs and Pods as they were created, and the parts of the release.
type state map[string]item

type item struct {
	// object is set for a live object.
	object *helmrig.Ref
	fields fields
}

func newSide(cluster *helmrig.Cluster) *side {
	return &side{cluster: cluster, hooks: map[hookID]bool{}}
}

func (s *side) endStep() { s.past, s.writes = append(s.past, s.now), nil }

// changed names the live objects that this step made, changed or deleted.
func (s *side) changed() map[string]bool {
	var before state
	if len(s.past) > 0 {
		before = s.past[len(s.past)-1]
	}
	changed := map[string]bool{}
	for _, name := range keysOf(before, s.now) {
		isObject := before[name].object != nil || s.now[name].object != nil
		if isObject && !maps.Equal(before[name].fields, s.now[name].fields) {
			changed[name] = true
		}
	}
	return changed
}

// look reads, from both clusters, each object that was written on either.
func (t *trial) look(ctx context.Context) error {
	sides := map[*helmrig.Cluster]*side{t.rig.Theirs: t.theirs, t.rig.Ours: t.ours}
	touched := map[helmrig.Ref]bool{}
	for cluster, s := range sides {
		writes, err := cluster.Writes()
		if err != nil {
			return err
		}
		s.writes = append(s.writes, writes...)
		for _, ref := range cluster.Touched() {
			touched[ref] = true
		}
	}
	maps.DeleteFunc(touched, func(ref helmrig.Ref, _ bool) bool { return ref.IsReleaseRecord() })
	return t.rig.OnBoth(func(cluster *helmrig.Cluster) error {
		s := sides[cluster]
		s.now = state{}
		if err := s.readObjects(ctx, touched); err != nil {
			return err
		}
		return s.readRelease(ctx, t.chart)
	})
}

func (s *side) readObjects(ctx context.Context, refs map[helmrig.Ref]bool) error {
	for ref := range refs {
		live, err := s.cluster.Objects.Resource(ref.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case !isLeaving(live) && !isRevived(live):
			s.now[ref.String()] = item{object: &ref, fields: objectFields(live.Object)}
		}
	}
	for _, write := range s.writes {
		if write.Action == helmrig.Create && write.Body != nil {
			// A running hook has our finalizer. It is a difference only if it stays on the live object.
			created := objectFields(write.Body)
			maps.DeleteFunc(created, func(path, value string) bool {
				return strings.HasPrefix(path, "/metadata/finalizers/") && isOurs(strings.Trim(value, `"`))
			})
			s.now[write.Object.String()+" as created"] = item{fields: created}
		}
	}
	return nil
}

func isOurs(finalizer string) bool { return strings.HasPrefix(finalizer, "fairlead.io/") }

// isLeaving is true of a deleted object that waits for some controller, which may not run here.
func isLeaving(object metav1.Object) bool {
	return object.GetDeletionTimestamp() != nil && !slices.ContainsFunc(object.GetFinalizers(), isOurs)
}

// isRevived is true of a deleted ClusterRole that Kubernetes' own aggregation controller made again, by applying rules
// from a cache that lagged. That befalls Helm by chance. With no rules to apply, the role has no manager at all.
func isRevived(object *unstructured.Unstructured) bool {
	isOther := func(writer metav1.ManagedFieldsEntry) bool {
		return writer.Manager != "clusterrole-aggregation-controller"
	}
	return object.GetKind() == "ClusterRole" && !slices.ContainsFunc(object.GetManagedFields(), isOther)
}

// keysOf returns the keys of either map, sorted.
func keysOf[M ~map[string]V, V any](a, b M) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
