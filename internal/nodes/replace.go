package nodes

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// ReplacedKey is an annotation on a Node whose replacement has joined, with the time of that machine's bootstrap
// request. It outlasts the request, and ends the permission to replace.
const ReplacedKey = v1alpha1.Group + "/replaced"

// annotatedReplacement is zero unless the Node has an annotation that can be read.
func annotatedReplacement(node *corev1.Node) time.Time {
	if node == nil {
		return time.Time{}
	}
	annotated, _ := time.Parse(time.RFC3339, node.Annotations[ReplacedKey]) // zero on an error
	return annotated
}

func (p *Policy) replaces(node string) bool { return p.named[node] != nil && p.named[node].replace }

// replaceAfter returns the time after which a bootstrap request is the new machine's. Where none was given it takes the
// last sign of the present machine, once. Those are the server's times, so this host's clock plays no part.
func (a *approver) replaceAfter(policy *Policy, name string) time.Time {
	if given, ok := a.given[name]; ok || !policy.replaces(name) {
		return given
	}
	var last time.Time
	if node := kube.Cached[corev1.Node](a.nodes, name); node != nil {
		last = later(node.CreationTimestamp.Add(-time.Second), annotatedReplacement(node))
	}
	for _, r := range a.requests.of(name) {
		if r.Kind == Bootstrap && r.approved() {
			last = later(last, r.Created)
		}
	}
	first, _ := a.found.LoadOrStore(name, last)
	return first.(time.Time)
}

// findOldMachines fixes those times before anyone can approve a new machine, and forgets those no longer asked for.
func (a *approver) findOldMachines() {
	policy := a.policy.Load()
	a.found.Range(func(name, _ any) bool {
		if !policy.replaces(name.(string)) {
			a.found.Delete(name)
		}
		return true
	})
	for name := range policy.named {
		a.replaceAfter(policy, name)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
