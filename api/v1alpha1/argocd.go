package v1alpha1

// ArgoCD links a cluster's own Argo CD to the Applications on the hub.
type ArgoCD struct {
	// Mode says where Applications are written: Managed on the hub, Autonomous on the cluster.
	// +kubebuilder:validation:Enum=Managed;Autonomous
	Mode string `json:"mode"`
}
