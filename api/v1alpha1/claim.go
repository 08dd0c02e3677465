package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Annotations on a CompositeController or a DecoratorController.
const (
	// AnnotationClaim is a CEL expression over parent that names the outside resource each parent stands for.
	AnnotationClaim = "fairlead.io/claim"
	// AnnotationClaimMode is a ClaimMode.
	AnnotationClaimMode = "fairlead.io/claim-mode"
)

// ConditionClaimed is False on a parent that is kept from its hook by a claim, and absent otherwise.
const ConditionClaimed = "Claimed"

// Reasons for Claimed.
const (
	ReasonClaimHeld    = "ClaimHeld"
	ReasonClaimClosing = "ClaimClosing"
	ReasonKeyChanged   = "ClaimKeyChanged"
	ReasonKeyInvalid   = "ClaimKeyInvalid"
)

// ClaimMode says how many parents may hold a Claim.
//
// +kubebuilder:validation:Enum=exclusive;shared
type ClaimMode string

// The claim modes.
const (
	ClaimExclusive ClaimMode = "exclusive"
	ClaimShared    ClaimMode = "shared"
)

// MaxClaimHolders bounds a shared Claim.
const MaxClaimHolders = 1000

// Claim records which parents stand for one resource outside the cluster. Its name is a digest of its key.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=fairlead
// +kubebuilder:printcolumn:name="Key",type=string,JSONPath=`.spec.key`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.holders[0].namespace`
// +kubebuilder:printcolumn:name="First Holder",type=string,JSONPath=`.spec.holders[0].name`
// +kubebuilder:printcolumn:name="Closing",type=boolean,JSONPath=`.spec.closing`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Claim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClaimSpec `json:"spec"`
}

// ClaimSpec is all of a Claim's state, so that a restore brings it back.
type ClaimSpec struct {
	// Key names the outside resource.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a Claim's key cannot change"
	Key string `json:"key"`
	// ID is random and lasts as long as the Claim, so that a hook can tag what it creates.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a Claim's id cannot change"
	ID   string    `json:"id"`
	Mode ClaimMode `json:"mode"`
	// Holders are the parents that may use the resource.
	// +kubebuilder:validation:MaxItems=1000
	Holders []ClaimHolder `json:"holders"`
	// Closing is true while the last holder cleans up. Nobody joins meanwhile.
	Closing bool `json:"closing,omitempty"`
	// RestoredAt is when a holder last came back from a backup. For a while after it, missing holders keep their place.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	RestoredAt *metav1.Time `json:"restoredAt,omitempty"`
}

// ClaimHolder is one parent, as served by one controller.
type ClaimHolder struct {
	// Controller is KIND/NAME.
	Controller string    `json:"controller"`
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

// ClaimList is a list of Claims.
//
// +kubebuilder:object:root=true
type ClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Claim `json:"items"`
}
