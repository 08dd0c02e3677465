package v1alpha1

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ProtectedAnnotation keeps a Cluster or Tenant from being deleted, unless its value is false. The key is Lieutenant's.
	ProtectedAnnotation = "syn.tools/protected-delete"
	// TenantFinalizer keeps a Tenant for as long as it has Clusters.
	TenantFinalizer = "fairlead.io/clusters"
	// AbandonAnnotation lets a Tenant be deleted although it has Clusters, if it is set to true.
	AbandonAnnotation = "fairlead.io/abandon-clusters"
	// LieutenantAnnotation records what 'fairlead import lieutenant' last copied to a Cluster or Tenant.
	LieutenantAnnotation = "fairlead.io/from-lieutenant"
)

// Protected reports whether an object must not be deleted. A value that cannot be read protects it too.
func Protected(obj metav1.Object) bool {
	value, set := obj.GetAnnotations()[ProtectedAnnotation]
	protected, err := strconv.ParseBool(value)
	return set && (protected || err != nil)
}
