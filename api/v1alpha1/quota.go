package v1alpha1

import "cmp"

// Quota bounds what one tenant may ask of the hub. Reaching it deletes nothing.
type Quota struct {
	// Clusters is how many the REST API registers for the tenant. The default is 20,000.
	// +kubebuilder:validation:Minimum=1
	Clusters int64 `json:"clusters,omitempty"`
	// Bundles is how many of the Bundles in its namespaces are delivered, the oldest first. The default is 2,000.
	// +kubebuilder:validation:Minimum=1
	Bundles int64 `json:"bundles,omitempty"`
	// StoredBytes bounds its Bundles' revisions together, before compression. The default is 1 GiB.
	// +kubebuilder:validation:Minimum=1
	StoredBytes int64 `json:"storedBytes,omitempty"`
	// FetchesPerMinute bounds the hub's looks at its git and chart sources. The default is 3,000.
	// +kubebuilder:validation:Minimum=1
	FetchesPerMinute int64 `json:"fetchesPerMinute,omitempty"`
}

// WithDefaults returns q with every default filled in.
func (q Quota) WithDefaults() Quota {
	return Quota{
		Clusters: cmp.Or(q.Clusters, 20_000), Bundles: cmp.Or(q.Bundles, 2000),
		StoredBytes: cmp.Or(q.StoredBytes, 1<<30), FetchesPerMinute: cmp.Or(q.FetchesPerMinute, 3000),
	}
}
