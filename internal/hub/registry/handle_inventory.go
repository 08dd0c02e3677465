package registry

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// agentKey has, in an inventory, what Fairlead's own agent reported.
const agentKey = "fairleadAgent"

func inventoryOf(cluster *v1alpha1.Cluster) restapi.Inventory {
	inventory := map[string]apiextensionsv1.JSON{}
	maps.Copy(inventory, cluster.Spec.DynamicFacts)
	delete(inventory, agentKey)
	if status := cluster.Status; status.AgentVersion != "" {
		raw, _ := json.Marshal(v1alpha1.ClusterStatus{ // plain values
			AgentVersion: status.AgentVersion, KubernetesVersion: status.KubernetesVersion, NodeCount: status.NodeCount,
		})
		inventory[agentKey] = apiextensionsv1.JSON{Raw: raw}
	}
	return restapi.Inventory{Cluster: cluster.Name, Inventory: inventory}
}

func (h clusterHandlers) listInventory(c *call, params restapi.ListInventoryParams) (reply, error) {
	matches, filterErr := clusterFilter(params.Q, nil)
	p, pageErr := parsePage(params.Limit, params.After)
	if err := cmp.Or(filterErr, pageErr); err != nil {
		return reply{}, err
	}
	found, err := h.visibleClusters(c, clusterQuery{tenant: params.Tenant, matches: matches, page: p})
	out := make([]restapi.Inventory, len(found))
	for i, cluster := range found {
		out[i] = inventoryOf(cluster)
	}
	return ok(out, err)
}

func (h clusterHandlers) reportInventory(c *call) (reply, error) {
	var in restapi.Inventory
	err := c.readJSON(&in)
	if err == nil && in.Cluster == "" {
		err = httperr.Refuse(http.StatusBadRequest, "field 'cluster' is missing: name the cluster that the inventory is of")
	}
	if err != nil {
		return reply{}, err
	}
	delete(in.Inventory, agentKey)
	store := func(cluster *v1alpha1.Cluster) error { return setDynamicFacts(cluster, in.Inventory) }
	var cluster *v1alpha1.Cluster
	if c.caller.isStewardOf(in.Cluster) {
		cluster, err = h.asSteward(c, store)
	} else {
		cluster, err = h.clusters.update(c, in.Cluster, store)
	}
	return reply{http.StatusCreated, inventoryOf(cluster)}, err
}
