package helmrig

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

var secrets = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}

// AwaitDeployed returns once that revision of the release is recorded as deployed: its objects are applied, and its
// hooks have finished.
func (c *Cluster) AwaitDeployed(ctx context.Context, chart *Chart, revision int) error {
	ctx, cancel := context.WithTimeout(ctx, c.rig.opts.Patience)
	defer cancel()
	selector := fmt.Sprintf("owner=helm,status=deployed,name=%s,version=%d", chart.Name, revision)
	records, err := c.metadata.Resource(secrets).Namespace(chart.Name).Watch(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return err
	}
	defer records.Stop()
	for event := range records.ResultChan() {
		if event.Type == watch.Added {
			return nil
		}
	}
	return fmt.Errorf("revision %d of the release %s was not deployed within %s", revision, chart.Name, c.rig.opts.Patience)
}
