package apply

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	pvcKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Objects are applied stage by stage, and deleted in the reverse order.
const (
	stageContainers = iota
	stageConfiguration
	stageWorkloads
	stageCustom
	// Web hooks come last, since they can refuse writes until their own workload runs.
	stageInterceptors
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
	case kind == namespaceKind, kind == crdKind:
		return stageContainers
	case !clientgoscheme.Scheme.IsGroupRegistered(kind.Group):
		return stageCustom
	case kind.Kind == "Pod", kind.Kind == "ReplicationController":
		return stageWorkloads
	}
	return stageConfiguration
}
