package registry

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// unlistedTTL is how long a new right to list Bundles may take to show.
const unlistedTTL = 30 * time.Second

// FleetViews is what the dashboard's routes need from delivery. None of it asks Kubernetes.
type FleetViews interface {
	Overview() ([]restapi.FleetRow, error)
	StateOf(*v1alpha1.Cluster) (restapi.FleetState, error)
	Bundles() ([]restapi.FleetBundle, error)
}

func (r routes) GetFleet(w http.ResponseWriter, req *http.Request, params restapi.GetFleetParams) {
	r.authenticated(w, req, func(c *call) (reply, error) { return getFleet(c, params) })
}

func (r routes) GetFleetCluster(w http.ResponseWriter, req *http.Request, id string) {
	r.authenticated(w, req, on(id, getFleetCluster))
}

func (r routes) ListFleetBundles(w http.ResponseWriter, req *http.Request) {
	r.authenticated(w, req, listFleetBundles)
}

func (r routes) GetFleetCaller(w http.ResponseWriter, req *http.Request) {
	r.authenticated(w, req, func(c *call) (reply, error) { return ok(restapi.FleetCaller{Name: c.user.GetName()}, nil) })
}

// getFleet sends only what the caller lacks. Its tags cover the caller's own clusters, and so tell nothing of others.
func getFleet(c *call, params restapi.GetFleetParams) (reply, error) {
	seen, err := c.visible()
	if err != nil {
		return reply{}, err
	}
	rows, err := c.Fleet.Overview()
	if err != nil {
		return reply{}, err
	}
	roster, states := sha256.New(), []byte{}
	for _, row := range rows {
		if seen.has(row.Cluster) {
			roster.Write(row.Fingerprint)
			states = append(states, row.State[0])
		}
	}
	out := restapi.Fleet{Roster: fmt.Sprintf("%.12x", roster.Sum(nil)), States: string(states)}
	tag := `"` + link.Fingerprint(out) + `"`
	c.header.Set("ETag", tag)
	if strings.Contains(params.IfNoneMatch, tag) { // a proxy that compresses makes it weak
		return reply{code: http.StatusNotModified}, nil
	}
	if params.Roster != out.Roster {
		out.Clusters = make([]restapi.FleetMember, 0, len(states))
		for _, row := range rows {
			if seen.has(row.Cluster) {
				out.Clusters = append(out.Clusters, row.Member)
			}
		}
	}
	return ok(out, nil)
}

func getFleetCluster(c *call, id string) (reply, error) {
	cluster, err := clusters.readFor(c, "get", id)
	if err != nil {
		return reply{}, err
	}
	out := restapi.FleetCluster{
		Created: cluster.CreationTimestamp.UTC(), Nodes: cluster.Status.Nodes, Etag: clusters.etag(cluster),
		Conditions: append([]metav1.Condition{}, cluster.Status.Conditions...), Deliveries: []restapi.Delivery{},
	}
	if out.MayUpdate, err = c.may(clusters.right("update", id)); err != nil {
		return reply{}, err
	}
	out.Cluster = c.clusterOutput(cluster, out.MayUpdate)
	if out.State, err = c.Fleet.StateOf(cluster); err != nil {
		return reply{}, err
	}
	statuses, err := c.Fleet.OnCluster(cluster)
	for _, status := range statuses {
		out.Deliveries = append(out.Deliveries, deliveryOutput(id, status))
	}
	return ok(out, err)
}

func listFleetBundles(c *call) (reply, error) {
	all, err := c.Fleet.Bundles()
	if err != nil {
		return reply{}, err
	}
	if everywhere, err := c.mayListBundles(""); err != nil || everywhere {
		return ok(all, err)
	}
	allowed := map[string]bool{}
	for _, bundle := range all {
		if _, asked := allowed[bundle.Namespace]; !asked {
			if allowed[bundle.Namespace], err = c.mayListBundles(bundle.Namespace); err != nil {
				return reply{}, err
			}
		}
	}
	return ok(slices.DeleteFunc(all, func(b restapi.FleetBundle) bool { return !allowed[b.Namespace] }), nil)
}

// mayListBundles remembers a refusal for longer than may does. Otherwise each poll by a viewer with few rights would
// cost Kubernetes one review for each namespace.
func (c *call) mayListBundles(namespace string) (bool, error) {
	question := link.Fingerprint(c.user, namespace)
	if _, refused := c.unlisted.Get(question); refused {
		return false, nil
	}
	allowed, err := c.may(right{verb: "list", resource: "bundles", namespace: namespace})
	if err == nil && !allowed {
		c.unlisted.Set(question, nil, unlistedTTL)
	}
	return allowed, err
}
