package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CompileMeta says what a cluster's catalog was compiled from.
type CompileMeta struct {
	// LastCompile is when it was compiled.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	LastCompile *metav1.Time `json:"lastCompile,omitempty"`
	// CommodoreBuildInfo describes the compiler.
	CommodoreBuildInfo map[string]string `json:"commodoreBuildInfo,omitempty"`
	// Global is the repository of shared defaults.
	// +optional
	Global CompileInput `json:"global"`
	// Tenant is the tenant's repository.
	// +optional
	Tenant CompileInput `json:"tenant"`
	// Packages are the configuration packages, by name.
	Packages map[string]CompileInput `json:"packages,omitempty"`
	// Instances are the component instances, by name.
	Instances map[string]CompileInput `json:"instances,omitempty"`
}

// CompileInput is one repository at one version.
type CompileInput struct {
	URL       string `json:"url,omitempty"`
	GitSHA    string `json:"gitSha,omitempty"`
	Version   string `json:"version,omitempty"`
	Path      string `json:"path,omitempty"`
	Component string `json:"component,omitempty"`
}
