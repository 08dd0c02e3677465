package kube

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// NewScheme returns a scheme with Kubernetes' built-in kinds, CRDs, and the custom kinds that the functions add.
func NewScheme(custom ...func(*runtime.Scheme) error) *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(append(custom, clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme)...)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// IsBuiltIn reports whether an API group is one of Kubernetes' own.
func IsBuiltIn(group string) bool {
	return group == apiextensionsv1.GroupName || clientgoscheme.Scheme.IsGroupRegistered(group)
}
