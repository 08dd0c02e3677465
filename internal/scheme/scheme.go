// Package scheme has the Go types of the kinds that Fairlead's programs decode. It stands apart so that guard and
// platform need to know none of Fairlead's own.
package scheme

import (
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// All knows Kubernetes' built-in kinds, CRDs and the kinds of fairlead.io.
var All = kube.NewScheme(v1alpha1.AddToScheme)
