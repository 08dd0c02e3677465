package v1alpha1

// Patch changes objects that a source gives, as an entry of a kustomization's patches does.
type Patch struct {
	// Patch is a strategic merge patch or a JSON patch (RFC 6902), written in YAML or JSON.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	Patch string `json:"patch"`
	// Target picks the objects. Without it, a strategic merge patch applies to the object that it names.
	Target *PatchTarget `json:"target,omitempty"`
	// Options let a strategic merge patch change what identifies an object.
	Options *PatchOptions `json:"options,omitempty"`
}

// PatchTarget picks the objects that match all of its fields.
type PatchTarget struct {
	// Group is a regular expression for the whole API group.
	// +kubebuilder:validation:MaxLength=512
	Group string `json:"group,omitempty"`
	// Version is a regular expression for the whole API version, without the group.
	// +kubebuilder:validation:MaxLength=512
	Version string `json:"version,omitempty"`
	// Kind is a regular expression for the whole kind.
	// +kubebuilder:validation:MaxLength=512
	Kind string `json:"kind,omitempty"`
	// Namespace is a regular expression for the whole namespace.
	// +kubebuilder:validation:MaxLength=512
	Namespace string `json:"namespace,omitempty"`
	// Name is a regular expression for the whole name.
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name,omitempty"`
	// LabelSelector is written as for kubectl, such as app=web,tier!=db.
	// +kubebuilder:validation:MaxLength=1024
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector is the same for annotations.
	// +kubebuilder:validation:MaxLength=1024
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// PatchOptions are those of Kustomize.
type PatchOptions struct {
	// AllowNameChange gives the object the patch's name.
	AllowNameChange bool `json:"allowNameChange,omitempty"`
	// AllowKindChange gives the object the patch's kind.
	AllowKindChange bool `json:"allowKindChange,omitempty"`
}
