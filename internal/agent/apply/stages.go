package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	jobKind       = schema.GroupKind{Group: "batch", Kind: "Job"}
	pvKind        = schema.GroupKind{Kind: "PersistentVolume"}
	pvcKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Objects are applied stage by stage, and deleted in the reverse order.
const (
	stageContainers = iota
	stageConfiguration
	stageWorkloads
	stageCustom
	// Web hooks come late, since they can refuse writes until their own workload runs.
	stageInterceptors
	// Custom resources that a web hook of their own set is for come after it. They are deleted with the others.
	stageAdmitted
	stages
)

func stageOf(kind schema.GroupKind) int {
	switch kind.Group {
	case "admissionregistration.k8s.io", "apiregistration.k8s.io":
		return stageInterceptors
	case "apps", "batch", "autoscaling":
		return stageWorkloads
	}
	switch {
	case kind == namespaceKind, kind == crdKind, kind == pvKind:
		return stageContainers
	case !clientgoscheme.Scheme.IsGroupRegistered(kind.Group):
		return stageCustom
	case kind.Kind == "Pod", kind.Kind == "ReplicationController":
		return stageWorkloads
	}
	return stageConfiguration
}

// stageOf is the stage in which an object of the set is applied.
func (s *Set) stageOf(kind schema.GroupKind) int {
	stage := stageOf(kind)
	if admitted, _ := s.admission(kind.Group); admitted && stage == stageCustom {
		return stageAdmitted
	}
	return stage
}

// removalStage is the stage in which an item is deleted.
func (p *Pass) removalStage(i *Item) int {
	switch live := p.Applier.watches.cached(i); {
	case live == nil:
	case live.finalized && slices.Contains([]string{"Service", "Ingress"}, i.Kind):
		return stageCustom // it waits for a controller, which may be among the workloads
	case live.aggregated:
		return stageWorkloads // if its parts went at the same time, Kubernetes' controller could write it back into being
	}
	return stageOf(i.GVK().GroupKind())
}
