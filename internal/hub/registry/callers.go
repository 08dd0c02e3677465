package registry

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// The hub's own bearer tokens are PREFIX SECRET.NAME, where the prefix carries the format's version. The secret comes
// first, since Steward makes Argo CD's password from a token's first 72 bytes.
const (
	tenantTokenPrefix  = "flt1_"
	stewardTokenPrefix = "fls1_"
)

func newBearerToken(prefix, name string) string { return prefix + rand.Text() + "." + name }

// caller is who sent a request: a Kubernetes user, a holder of a tenant's token, or a cluster's Steward.
type caller struct {
	// user has a name for all three, but Kubernetes is asked only about the first.
	user user.Info
	// ownTenant is set for a tenant's token, and ownCluster for a Steward's. Each is as it was read for this request.
	ownTenant  *v1alpha1.Tenant
	ownCluster *v1alpha1.Cluster
}

var (
	errDeadTenantToken = httperr.Refuse(http.StatusUnauthorized,
		"this tenant token is wrong, has expired or was revoked: get a new one with 'fairlead tenant token'")
	errDeadStewardToken = httperr.Refuse(http.StatusUnauthorized,
		"this Steward's cluster was deleted or revoked, or another Steward replaced it: apply a new install URL ('fairlead cluster reissue')")
)

func (c *call) identify() (err error) {
	scheme, token, _ := strings.Cut(c.req.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return httperr.Refuse(http.StatusBadRequest, "there is no bearer token: send 'Authorization: Bearer TOKEN' with a Kubernetes token or a tenant's")
	}
	switch _, name, _ := strings.Cut(token, "."); {
	case strings.HasPrefix(token, tenantTokenPrefix):
		return c.identifyTenant(name, token)
	case strings.HasPrefix(token, stewardTokenPrefix):
		return c.identifySteward(name, token)
	}
	c.user, err = c.access.authenticate(c.ctx, token)
	// A Steward that came from Lieutenant has the token of a ServiceAccount named after its cluster, which the hub's
	// Kubernetes may or may not know.
	if id := c.req.PathValue("id"); strings.Contains(c.req.Pattern, " /clusters/") &&
		(httperr.Refused(err, http.StatusUnauthorized) || err == nil && isAccount(c.user, id)) {
		if stewardErr := c.identifySteward(id, token); !httperr.Refused(stewardErr, http.StatusUnauthorized) {
			return stewardErr
		}
	}
	return err
}

func isAccount(u user.Info, name string) bool {
	_, account, err := serviceaccount.SplitUsername(u.GetName())
	return err == nil && account == name
}

func (c *call) identifyTenant(name, token string) error {
	tenant, err := c.livingTenant(name)
	if err != nil {
		return err
	}
	if tenant != nil {
		for _, t := range tenant.Spec.Tokens {
			if t.Digest.Matches(token) && time.Now().Before(t.Expires.Time) {
				c.caller = caller{user: &user.DefaultInfo{Name: "tenant:" + name + ":" + t.ID}, ownTenant: tenant}
				return nil
			}
		}
	}
	return errDeadTenantToken
}

func (c *call) identifySteward(name, token string) error {
	cluster, err := c.findCluster(name)
	switch {
	case err != nil:
		return err
	case cluster == nil, cluster.Inert(), !enrolmentOf(cluster).Steward.Matches(token):
		return errDeadStewardToken
	}
	c.caller = caller{user: &user.DefaultInfo{Name: "steward:" + name}, ownCluster: cluster}
	return nil
}

// tenantMay is all that a tenant's token allows. It has no right on all clusters: see visible.
func (c *call) tenantMay(r right) (bool, error) {
	switch {
	case r.resource == "tenants":
		return r.name == c.ownTenant.Name && (r.verb == "get" || r.verb == v1alpha1.VerbUse), nil
	case r.resource != "clusters":
		return false, nil
	case r.name == "":
		return r.verb == "create", nil
	}
	cluster, err := c.findCluster(r.name)
	return cluster != nil && slices.Contains([]string{"get", "update", "delete"}, r.verb) && cluster.Spec.Tenant == c.ownTenant.Name, err
}

// findCluster is a live read with no check of rights. It returns nil if there is no such cluster.
func (c *call) findCluster(name string) (*v1alpha1.Cluster, error) {
	if checkID(name) == nil {
		var cluster v1alpha1.Cluster
		if err := c.Kube.Get(c.ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return &cluster, nil
	}
	return nil, nil
}

// scope is the clusters that a caller may list: one tenant's, or all if tenant is empty.
type scope struct{ tenant string }

func (s scope) has(cluster *v1alpha1.Cluster) bool {
	return s.tenant == "" || s.tenant == cluster.Spec.Tenant
}

// visible says which clusters the caller may list, and refuses one who may list none. A handler that tells of many
// clusters starts here, or with visibleClusters. One that tells of a single cluster starts with clusters.readFor.
func (c *call) visible() (scope, error) {
	if c.ownTenant != nil {
		return scope{c.ownTenant.Name}, nil
	}
	return scope{}, c.require(clusters.right("list", ""))
}
