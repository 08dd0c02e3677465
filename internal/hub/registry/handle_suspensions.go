package registry

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const longestSuspension = 7 * 24 * time.Hour

func (h deliveryHandlers) suspend(c *call, id, bundle, length string) (reply, error) {
	source, err := bundleParameter(bundle)
	if err != nil {
		return reply{}, err
	}
	duration, err := time.ParseDuration(length)
	if err != nil || duration < time.Second || duration > longestSuspension {
		return reply{}, httperr.Refuse(http.StatusBadRequest, "'for' is '%.100s': use 1s to 168h, as in 2h30m", length)
	}
	// Kubernetes stores whole seconds.
	suspension := v1alpha1.Suspension{Bundle: bundle, Until: metav1.NewTime(time.Now().Add(duration).Round(time.Second))}

	cluster, err := h.clusters.update(c, id, func(cluster *v1alpha1.Cluster) (err error) {
		// The UID comes from the cluster's index, so the caller learns nothing of Bundles that are for others.
		if suspension.UID, err = h.fleet.Offered(cluster, source); err != nil {
			return err
		}
		if suspension.UID == "" {
			return httperr.Refuse(http.StatusNotFound,
				"bundle '%.320s' is not delivered to cluster '%s': 'fairlead cluster get %[2]s' lists those that are", bundle, id)
		}
		others := slices.DeleteFunc(unexpired(cluster), func(s v1alpha1.Suspension) bool { return s.Bundle == bundle })
		if len(others) >= v1alpha1.MaxSuspensions {
			return httperr.Refuse(http.StatusUnprocessableEntity,
				"cluster '%s' is at the limit of %d suspensions: end one with 'fairlead cluster resume'", id, v1alpha1.MaxSuspensions)
		}
		cluster.Spec.Suspensions = append(others, suspension)
		return nil
	})
	if err != nil {
		return reply{}, err
	}
	out := suspensionOutput(suspension)
	until := out.Until.Format(time.RFC3339)
	c.addToAudit("bundle", bundle)
	c.addToAudit("until", until)
	h.kube.Event(c.ctx, cluster, corev1.EventTypeNormal, link.ReasonSuspended,
		fmt.Sprintf("%s suspended the repairs of Bundle %s until %s.", c.caller.name(), bundle, until))
	return ok(out, nil)
}

// resume ends the suspension of one Bundle, or with none named, of all.
func (h deliveryHandlers) resume(c *call, id, bundle string) (reply, error) {
	if _, err := bundleParameter(bundle); err != nil && bundle != "" {
		return reply{}, err
	}
	var ended []v1alpha1.Suspension
	cluster, err := h.clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		var chosen, others []v1alpha1.Suspension
		for _, s := range unexpired(cluster) {
			if bundle == "" || s.Bundle == bundle {
				chosen = append(chosen, s)
			} else {
				others = append(others, s)
			}
		}
		// After a lost reply this runs again, and finds them gone.
		if len(chosen) > 0 {
			ended = chosen
		}
		cluster.Spec.Suspensions = others
		return nil
	})
	if err != nil {
		return reply{}, err
	}
	if len(ended) > 0 {
		what := fmt.Sprintf("%d Bundles", len(ended))
		if len(ended) == 1 {
			what = "Bundle " + ended[0].Bundle
			c.addToAudit("bundle", ended[0].Bundle)
		}
		h.kube.Event(c.ctx, cluster, corev1.EventTypeNormal, "Resumed", fmt.Sprintf("%s resumed the repairs of %s.", c.caller.name(), what))
	}
	return ok(suspensionsOutput(ended), nil)
}

func bundleParameter(bundle string) (link.Source, error) {
	source := link.Source("Bundle/" + bundle)
	if _, isBundle := source.Bundle(); !isBundle {
		return "", httperr.Refuse(http.StatusBadRequest, "'bundle' is '%.320s': name one as NAMESPACE/NAME", bundle)
	}
	return source, nil
}

// unexpired returns a copy of the cluster's suspensions, without those that have run out.
func unexpired(cluster *v1alpha1.Cluster) []v1alpha1.Suspension {
	over := func(s v1alpha1.Suspension) bool { return time.Until(s.Until.Time) <= 0 }
	return slices.DeleteFunc(slices.Clone(cluster.Spec.Suspensions), over)
}

func suspensionOutput(s v1alpha1.Suspension) restapi.Suspension {
	return restapi.Suspension{Bundle: s.Bundle, Until: s.Until.UTC()}
}

func suspensionsOutput(suspensions []v1alpha1.Suspension) []restapi.Suspension {
	out := make([]restapi.Suspension, len(suspensions))
	for i, s := range suspensions {
		out[i] = suspensionOutput(s)
	}
	return out
}
