// Package v1alpha1 has the types of the metacontroller.k8s.io API group, which Fairlead serves so that manifests
// written for Metacontroller apply unchanged.
//
// +groupName=metacontroller.k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "metacontroller.k8s.io", Version: "v1alpha1"}

// The kinds of controller.
const (
	KindComposite = "CompositeController"
	KindDecorator = "DecoratorController"
)

// CompositeController has a web hook decide the children and the status of each object of one custom kind.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cc;cctl
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, compatible with Metacontroller"
type CompositeController struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CompositeSpec `json:"spec"`
	// +optional
	Status NoStatus `json:"status,omitzero"`
}

// DecoratorController has a web hook add attachments, labels, annotations or status to objects of any kind.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=dec;decorators
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, compatible with Metacontroller"
type DecoratorController struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DecoratorSpec `json:"spec"`
	// +optional
	Status NoStatus `json:"status,omitzero"`
}

// NoStatus is empty: a controller reports through Events.
type NoStatus struct{}

// CompositeSpec describes a CompositeController.
type CompositeSpec struct {
	CommonSpec `json:",inline"`
	// ParentResource is a custom kind with the status subresource.
	ParentResource ParentRule `json:"parentResource"`
	// ChildResources are the kinds that the hook's children have.
	ChildResources []ChildRule `json:"childResources,omitempty"`
	// GenerateSelector selects children by the label controller-uid, and not by the parent's spec.selector.
	GenerateSelector bool `json:"generateSelector,omitempty"`
}

// DecoratorSpec describes a DecoratorController.
type DecoratorSpec struct {
	CommonSpec `json:",inline"`
	// Resources are the objects to decorate.
	Resources []TargetRule `json:"resources"`
	// Attachments are the kinds that the hook's attachments have.
	Attachments []ChildRule `json:"attachments,omitempty"`
}

// CommonSpec contains the fields that both kinds of controller have.
type CommonSpec struct {
	// Hooks are the web hooks to call.
	Hooks *Hooks `json:"hooks,omitempty"`
	// ResyncPeriodSeconds is how often each parent is synced without a change. Values under 1 mean 1.
	ResyncPeriodSeconds *int32 `json:"resyncPeriodSeconds,omitempty"`
	// EndpointConfigs give connection settings, by host, to web hooks that have none of their own.
	EndpointConfigs []EndpointConfig `json:"endpointConfigs,omitempty"`
}

// Rule names a kind of object.
type Rule struct {
	// APIVersion is the group and version, as in a manifest.
	APIVersion string `json:"apiVersion"`
	// Resource is the lower-case plural.
	Resource string `json:"resource"`
}

// Selection names the objects that a controller serves.
type Selection struct {
	Rule `json:",inline"`
	// LabelSelector narrows the objects. Without it all are served.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// IgnoreStatusChanges syncs an object only when its generation, labels or annotations change, or it is deleted.
	IgnoreStatusChanges bool `json:"ignoreStatusChanges,omitempty"`
}

// ParentRule names a CompositeController's parents.
type ParentRule struct {
	Selection `json:",inline"`
	// RevisionHistory says which edits of a parent roll out gradually.
	RevisionHistory *RevisionHistory `json:"revisionHistory,omitempty"`
}

// RevisionHistory says what a ControllerRevision keeps of its parent.
type RevisionHistory struct {
	// FieldPaths are dot-separated paths. The default is spec.
	FieldPaths []string `json:"fieldPaths,omitempty"`
}

// TargetRule names a DecoratorController's targets.
type TargetRule struct {
	Selection `json:",inline"`
	// AnnotationSelector narrows the objects further.
	AnnotationSelector *AnnotationSelector `json:"annotationSelector,omitempty"`
}

// AnnotationSelector is a label selector that looks at annotations.
type AnnotationSelector struct {
	MatchAnnotations map[string]string                 `json:"matchAnnotations,omitempty"`
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// ChildRule declares a kind of child.
type ChildRule struct {
	Rule `json:",inline"`
	// UpdateStrategy says what happens to a child that differs from the hook's answer.
	// +optional
	UpdateStrategy UpdateStrategy `json:"updateStrategy,omitzero"`
}

// UpdateStrategy says how children of one kind are updated.
type UpdateStrategy struct {
	// Method is OnDelete unless set.
	Method UpdateMethod `json:"method,omitempty"`
	// StatusChecks must pass on the updated children before a rolling update goes on.
	// +optional
	StatusChecks StatusChecks `json:"statusChecks,omitzero"`
}

// UpdateMethod is a way to update a child.
//
// +kubebuilder:validation:Enum=OnDelete;Recreate;InPlace;RollingRecreate;RollingInPlace
type UpdateMethod string

// The update methods.
const (
	OnDelete        UpdateMethod = "OnDelete"
	Recreate        UpdateMethod = "Recreate"
	InPlace         UpdateMethod = "InPlace"
	RollingRecreate UpdateMethod = "RollingRecreate"
	RollingInPlace  UpdateMethod = "RollingInPlace"
)

// StatusChecks say when a child is healthy.
type StatusChecks struct {
	Conditions []ConditionCheck `json:"conditions,omitempty"`
}

// ConditionCheck requires a condition of that type and, where given, that status and reason.
type ConditionCheck struct {
	Type   string  `json:"type"`
	Status *string `json:"status,omitempty"`
	Reason *string `json:"reason,omitempty"`
}
