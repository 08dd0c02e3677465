package registry

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

func (r routes) RetryBundle(w http.ResponseWriter, req *http.Request, namespace, name string) {
	r.authenticated(w, req, func(c *call) (reply, error) { return retryBundle(c, namespace, name) })
}

func (r routes) RetryCluster(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, retryCluster))
}

// oneRise raises a counter by one, however often a write is tried. An edit runs again after a lost reply, and a second
// rise could run a hook twice.
type oneRise struct{ to int64 }

func (r *oneRise) apply(counter *int64) {
	if r.to == 0 {
		r.to = *counter + 1
	}
	*counter = max(*counter, r.to)
}

func retryBundle(c *call, namespace, name string) (reply, error) {
	var rise oneRise
	return reply{code: http.StatusNoContent}, c.steer(namespace, name, "Retried", func(bundle *v1alpha1.Bundle) (string, error) {
		rise.apply(&bundle.Spec.Retries)
		return "asked for the Bundle's failed hooks to run again", nil
	})
}

func retryCluster(c *call, id string) (reply, error) {
	var rise oneRise
	cluster, err := clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		rise.apply(&cluster.Spec.Retries)
		return nil
	})
	if err == nil {
		c.Kube.Event(c.ctx, cluster, corev1.EventTypeNormal, "Retried", c.user.GetName()+" asked for the cluster's failed hooks to run again.")
	}
	return reply{code: http.StatusNoContent}, err
}
