package v1alpha1

import "cmp"

// DefaultArgoCDNamespace is where Argo CD lives unless told otherwise, on the hub and on a cluster.
const DefaultArgoCDNamespace = "argocd"

// The modes and mappings of ArgoCD.
const (
	ArgoCDManaged    = "Managed"
	ArgoCDAutonomous = "Autonomous"

	ArgoCDByNamespace   = "Namespace"
	ArgoCDByDestination = "Destination"
)

// ArgoCD links a cluster's own Argo CD to the Applications on the hub.
//
// +kubebuilder:validation:XValidation:rule="self.mode == 'Managed' || !has(self.mapping) || self.mapping == 'Namespace'",message="mapping Destination needs mode Managed"
type ArgoCD struct {
	// Mode says where Applications are written: Managed on the hub, Autonomous on the cluster.
	// +kubebuilder:validation:Enum=Managed;Autonomous
	Mode string `json:"mode"`
	// Namespace is where Argo CD runs on the cluster. The default is argocd.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
	// Mapping says which of the hub's Applications are this cluster's: by default those in the Namespace of its name,
	// or else those whose Destination has its name.
	// +kubebuilder:validation:Enum=Namespace;Destination
	Mapping string `json:"mapping,omitempty"`
	// CreateNamespace creates the namespace that a copy or a mirror of an Application belongs in, if it is missing.
	CreateNamespace bool `json:"createNamespace,omitempty"`
}

// WithDefaults returns a with every default filled in.
func (a ArgoCD) WithDefaults() ArgoCD {
	a.Namespace, a.Mapping = cmp.Or(a.Namespace, DefaultArgoCDNamespace), cmp.Or(a.Mapping, ArgoCDByNamespace)
	return a
}
