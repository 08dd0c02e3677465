package registry

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const (
	defaultPage = 100
	maxPage     = 1000
)

func deliveryOutput(cluster string, s link.Status) restapi.Delivery {
	return restapi.Delivery{
		Cluster: cluster, Source: string(s.Source), State: restapi.DeliveryState(s.State), Reason: s.Reason, Message: s.Message,
		Objects: s.Objects, ReadyObjects: s.ReadyObjects, FailedObjects: s.FailedObjects, Details: s.Details,
	}
}

func listDeliveries(c *call, id string) (reply, error) {
	cluster, err := clusters.readFor(c, "get", id)
	if err != nil {
		return reply{}, err
	}
	statuses, err := c.Fleet.OnCluster(cluster)
	out := make([]restapi.Delivery, len(statuses))
	for i, status := range statuses {
		out[i] = deliveryOutput(id, status)
	}
	return ok(out, err)
}

// release stores the ids of the holds that the agent reports now, so that it can never cover one that comes later.
func release(c *call, id, bundle string) (reply, error) {
	var released []restapi.Delivery
	cluster, err := clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		statuses, err := c.Fleet.OnCluster(cluster)
		var holds []string
		released = []restapi.Delivery{}
		for _, status := range statuses {
			chosen := status.State == link.Held && (bundle == "" || string(status.Source) == "Bundle/"+bundle)
			if chosen {
				released = append(released, deliveryOutput(id, status))
			}
			// Earlier releases that the agent is still working on stay.
			if chosen || slices.Contains(cluster.Spec.ReleasedHolds, status.Hold) {
				holds = append(holds, status.Hold)
			}
		}
		if len(released) > 0 {
			cluster.Spec.ReleasedHolds = holds
		}
		return err
	})
	if err == nil && len(released) > 0 {
		c.Kube.Event(c.ctx, cluster, corev1.EventTypeNormal, "Released", fmt.Sprintf("%s released held deliveries: %d.", c.user.GetName(), len(released)))
	}
	return ok(released, err)
}
