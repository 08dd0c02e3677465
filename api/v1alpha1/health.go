package v1alpha1

// HealthCheck judges the objects of one kind by CEL expressions over their top-level fields, such as status. They are
// tried in the order inProgress, failed, current, and the first that is true decides.
type HealthCheck struct {
	// APIVersion is like cert-manager.io/v1. Only its group is compared.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`
	// Kind is like Certificate.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// InProgress is true of an object that is on its way.
	// +kubebuilder:validation:MaxLength=4096
	InProgress string `json:"inProgress,omitempty"`
	// Failed is true of an object that has failed.
	// +kubebuilder:validation:MaxLength=4096
	Failed string `json:"failed,omitempty"`
	// Current is true of a healthy object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Current string `json:"current"`
}
