package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kjson "sigs.k8s.io/json"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// What a Steward stores is bounded, so that it cannot fill its Cluster until nobody else's write fits.
const (
	maxStewardFactBytes  = 256
	maxDynamicFactsBytes = 256 << 10
)

// stewardFacts are the facts that Steward has flags for.
var stewardFacts = []string{"cloud", "region", "distribution"}

// stewardReport is all that a Steward may say about its cluster.
type stewardReport struct {
	GitRepo struct {
		DeployKey string `json:"deployKey"`
	} `json:"gitRepo"`
	Facts        map[string]string               `json:"facts"`
	DynamicFacts map[string]apiextensionsv1.JSON `json:"dynamicFacts"`
}

var errStewardsFields = httperr.Refuse(http.StatusForbidden,
	"a Steward may report only gitRepo.deployKey, dynamicFacts, and the facts cloud, region and distribution")

func (h clusterHandlers) patchAsSteward(c *call) (reply, error) {
	var report stewardReport
	b, err := c.readBody(mergePatchType)
	if err == nil {
		err = cmp.Or(decode(b.data, &report), b.refuseNulls("facts"))
	}
	if err != nil {
		return reply{}, err
	}
	foreign := func(key string) bool { return !slices.Contains(stewardFacts, key) }
	hasOtherFields := decode(b.data, new(stewardReport), kjson.DisallowUnknownFields) != nil
	if hasOtherFields || slices.ContainsFunc(slices.Collect(maps.Keys(report.Facts)), foreign) {
		return reply{}, errStewardsFields
	}
	cluster, err := h.asSteward(c, report.storeIn)
	return h.clusters.reply(c, http.StatusOK, cluster, reader, err)
}

// asSteward changes the caller's own cluster, unless it has lost that since the request came.
func (h clusterHandlers) asSteward(c *call, change func(*v1alpha1.Cluster) error) (*v1alpha1.Cluster, error) {
	cluster := c.caller.ownCluster.DeepCopy()
	err := h.clusters.mutate(c, cluster, func(cluster *v1alpha1.Cluster) error {
		if cluster.Inert() || enrolmentOf(cluster).Steward != enrolmentOf(c.caller.ownCluster).Steward {
			return errDeadStewardToken
		}
		return change(cluster)
	})
	// Steward says the same every minute.
	c.unchanged = err == nil && cluster.Generation == c.caller.ownCluster.Generation
	return cluster, err
}

func (r stewardReport) storeIn(cluster *v1alpha1.Cluster) error {
	spec := &cluster.Spec
	if key := r.GitRepo.DeployKey; key != "" {
		if _, err := checkRepo(restapi.GitRepo{DeployKey: key}, restapi.GitRepo{}); err != nil {
			return err
		}
		spec.GitRepo.DeployKey = key
	}
	for key, value := range r.Facts {
		if len(value) > maxStewardFactBytes {
			return httperr.Refuse(http.StatusBadRequest, "fact '%s' is longer than the limit of %d bytes", key, maxStewardFactBytes)
		}
	}
	// Facts choose Bundles, so a cluster that receives Bundles does not get to set its own.
	if len(r.Facts) > 0 && cluster.EnrolledAgent() == nil {
		spec.Facts = labels.Merge(spec.Facts, r.Facts)
	}
	return setDynamicFacts(cluster, r.DynamicFacts)
}

// setDynamicFacts replaces each fact whole, and removes one that is null.
func setDynamicFacts(cluster *v1alpha1.Cluster, facts map[string]apiextensionsv1.JSON) error {
	before := sizeOf(cluster.Spec.DynamicFacts)
	for key, fact := range facts {
		if len(fact.Raw) == 0 {
			delete(cluster.Spec.DynamicFacts, key)
			continue
		}
		// Spelt as the API server stores it, or the same report would count as a change.
		var value any
		readErr := utiljson.Unmarshal(fact.Raw, &value)
		raw, writeErr := json.Marshal(value)
		if errors.Join(readErr, writeErr) != nil {
			return httperr.Refuse(http.StatusBadRequest, "dynamic fact '%.100s' holds a number that is too large: send it as a string", key)
		}
		if cluster.Spec.DynamicFacts == nil {
			cluster.Spec.DynamicFacts = map[string]apiextensionsv1.JSON{}
		}
		cluster.Spec.DynamicFacts[key] = apiextensionsv1.JSON{Raw: raw}
	}
	if sizeOf(cluster.Spec.DynamicFacts) > max(before, maxDynamicFactsBytes) {
		return httperr.Refuse(http.StatusRequestEntityTooLarge,
			"the dynamic facts would exceed the limit of %d KiB: remove some by sending null", maxDynamicFactsBytes>>10)
	}
	return nil
}

func sizeOf(facts map[string]apiextensionsv1.JSON) (size int) {
	for key, fact := range facts {
		size += len(key) + len(fact.Raw)
	}
	return size
}
