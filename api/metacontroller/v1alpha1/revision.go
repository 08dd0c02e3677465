package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ControllerRevision records one state of a parent during a rolling update, and the children that are still on it.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, compatible with Metacontroller"
type ControllerRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// ParentPatch is the parent reduced to revisionHistory.fieldPaths.
	// +kubebuilder:pruning:PreserveUnknownFields
	ParentPatch runtime.RawExtension `json:"parentPatch"`
	// Children are the children that follow this revision.
	Children []RevisionChildren `json:"children,omitempty"`
}

// RevisionChildren lists children of one kind.
type RevisionChildren struct {
	// APIGroup is empty for the core group.
	APIGroup string   `json:"apiGroup"`
	Kind     string   `json:"kind"`
	Names    []string `json:"names"`
}
