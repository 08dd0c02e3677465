package registry

import (
	"log/slog"
	"net/http"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub/status"
)

// clusterHandlers serve /clusters, /inventory and /imports, except for what concerns a cluster's deliveries.
type clusterHandlers struct {
	clusters *clusterCollection
	view     clusterView
	tokens   tokens
	kube     *guard.Client
	log      *slog.Logger
	fleet    *status.Queries
	cutOff   func(before *v1alpha1.Cluster)
	imports  func() ([]v1alpha1.ImportState, error)
}

func (h clusterHandlers) getCluster(c *call, id string) (reply, error) {
	if c.caller.isStewardOf(id) {
		return h.clusters.reply(c, http.StatusOK, c.caller.ownCluster, reader, nil)
	}
	return h.clusters.get(c, id)
}

func (h clusterHandlers) patchCluster(c *call, id string) (reply, error) {
	if c.caller.isStewardOf(id) {
		return h.patchAsSteward(c)
	}
	return h.clusters.patch(c, id)
}

func (h clusterHandlers) deleteCluster(c *call, id string) (reply, error) {
	cluster, err := h.clusters.remove(c, id, nil)
	if err == nil {
		h.cutOff(cluster)
	}
	return reply{code: http.StatusNoContent}, err
}

func (h clusterHandlers) postCompileMeta(c *call, id string) (reply, error) {
	var compiled v1alpha1.CompileMeta
	err := c.readJSON(&compiled)
	if err == nil {
		_, err = h.clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
			cluster.Spec.CompileMeta = compiled
			return nil
		})
	}
	return reply{code: http.StatusNoContent}, err
}
