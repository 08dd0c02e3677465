package registry

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/serve"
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

func bundleStatus(c *call, namespace, name string, params restapi.GetBundleStatusParams) (reply, error) {
	limit := cmp.Or(params.Limit, defaultPage)
	if limit < 1 || limit > maxPage {
		return reply{}, serve.Refuse(http.StatusBadRequest, "limit is %d: use 1 to %d", limit, maxPage)
	}
	if err := c.require(right{verb: "get", resource: "bundles", namespace: namespace, name: name}); err != nil {
		return reply{}, err
	}
	bundle, err := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, guard.ErrGone
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0 {
		err = c.Kube.Refresh(c.ctx, bundle)
	}
	if errors.Is(err, guard.ErrGone) {
		return reply{}, serve.Refuse(http.StatusNotFound, "bundle '%.300s' not found in namespace '%.100s'", name, namespace)
	}
	if err != nil {
		return reply{}, err
	}
	status, statuses, err := c.Fleet.OfBundle(bundle)
	if err != nil {
		return reply{}, err
	}
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	out := restapi.BundleStatus{
		Namespace: namespace, Name: name, Generation: bundle.Generation, Summary: status.Summary, Clusters: []restapi.Delivery{},
		Ready: ready.Status == metav1.ConditionTrue, Reason: ready.Reason, Message: ready.Message,
	}
	for _, s := range statuses {
		if len(out.Clusters) == limit {
			out.Next = out.Clusters[limit-1].Cluster
			break
		}
		if s.Cluster > params.After {
			out.Clusters = append(out.Clusters, deliveryOutput(s.Cluster, s.Status))
		}
	}
	return ok(out, nil)
}
