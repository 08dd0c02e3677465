package guard

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DryRun returns a client whose writes pass defaulting, admission and validation, answer with what would have been
// stored, and store nothing.
func (c *Client) DryRun() *Client {
	dry := *c
	dry.kube = client.NewDryRunClient(c.kube)
	dry.custom.dryRun = []string{metav1.DryRunAll}
	return &dry
}
