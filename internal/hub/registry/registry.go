// Package registry is the hub's REST API for clusters and tenants, with install documents and enrolment.
//
// It upholds usable-on-create: a create is one write, and the install token is derived from what that write returns.
// It upholds one-enrolment, with one compare-and-swap on the Cluster, and never-stuck for the Tenant's finalizer.
// Every read is live, so any replica can serve.
package registry

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api"
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// Fleet is what the registry needs from delivery.
type Fleet interface {
	FleetViews
	OnCluster(*v1alpha1.Cluster) ([]link.Status, error)
	// Offered returns the UID of a source in the cluster's index, and none if the index lacks it.
	Offered(*v1alpha1.Cluster, link.Source) (types.UID, error)
	OfBundle(*v1alpha1.Bundle) (v1alpha1.BundleStatus, []link.ClusterStatus, error)
	History(context.Context, *v1alpha1.Bundle) (link.History, error)
	Preview(ctx context.Context, bundle *v1alpha1.Bundle, cluster string, apiVersions []string) (link.Preview, error)
	// CutOff is told of a Cluster as it was before it lost its agent.
	CutOff(before *v1alpha1.Cluster)
}

// Options configure a Registry.
type Options struct {
	Config *rest.Config
	Kube   *guard.Client
	Fleet  Fleet
	// Imports lists where each import stands.
	Imports func() ([]v1alpha1.ImportState, error)
	Log     *slog.Logger
	// URL is how agents reach the hub. If empty, it is the address that each request came to.
	URL string
	// BehindProxy makes a request's X-Forwarded-Proto count.
	BehindProxy bool
	AgentImage  string
	// AgentCA is PEM that agents trust in place of the system's roots.
	AgentCA []byte
	// InstallTTL is how long an install token lasts.
	InstallTTL time.Duration
	// Callers limits each user's calls.
	Callers *serve.Limiter
	Syn     Syn
}

// Registry serves the REST API.
type Registry struct {
	Options
	access      *access
	tokens      tokens
	openAPI     json.RawMessage
	tenantReads *tenantReads
	// writing queues this replica's writes to one object, which would otherwise only make each other retry.
	writing keymutex.KeyMutex
	// censuses has a *census for each tenant that a cluster has entered, by name.
	censuses sync.Map
	// unlisted has the namespaces in which a caller was found not to list Bundles.
	unlisted *cache.Expiring
	// strangers limits wrong bearer tokens, and installs the uses of each cluster's install tokens, dead ones included.
	strangers *serve.AuthThrottle
	installs  *serve.Limiter
}

// New reads the hub's key, and creates it on a new hub.
func New(ctx context.Context, opts Options) (*Registry, error) {
	r := &Registry{Options: opts, tokens: tokens{ttl: opts.InstallTTL}, writing: keymutex.NewHashed(256)}
	r.tenantReads = &tenantReads{kube: opts.Kube, next: map[string]*tenantRead{}}
	r.unlisted = cache.NewExpiring()
	r.strangers = serve.NewAuthThrottle(20, 500, opts.BehindProxy)
	r.installs = &serve.Limiter{Who: "this cluster's install URL", Rate: 20, Burst: 500, Running: 32, Waiting: 256}
	var err error
	if r.access, err = newAccess(opts.Config); err != nil {
		return nil, err
	}
	if r.openAPI, err = yaml.YAMLToJSON(api.OpenAPI); err != nil {
		return nil, err
	}
	r.tokens.key, err = loadHubKey(ctx, opts.Kube)
	return r, err
}

// Register adds the REST routes to mux.
func (r *Registry) Register(mux *http.ServeMux) {
	restapi.HandlerWithOptions(routes{r}, restapi.StdHTTPServerOptions{
		BaseRouter: mux,
		ErrorHandlerFunc: func(w http.ResponseWriter, _ *http.Request, err error) {
			serve.Error(w, httperr.Refuse(http.StatusBadRequest, "%v", err))
		},
	})
}
