package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	tokencache "k8s.io/apiserver/pkg/authentication/token/cache"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	tokenreview "k8s.io/apiserver/plugin/pkg/authenticator/token/webhook"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

const (
	// A token or a right that was taken away works for up to allowTTL longer.
	allowTTL      = 10 * time.Second
	denyTTL       = time.Second
	reviewTimeout = 10 * time.Second
)

// access asks Kubernetes who a caller is and what they may do.
type access struct {
	tokens authenticator.Token
	rights authorizer.Authorizer
}

func newAccess(cfg *rest.Config) (*access, error) {
	tokenClient, err := authenticationv1.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	rightsClient, err := authorizationv1.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	retries := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 3}
	reviewer, err := tokenreview.NewFromInterface(tokenClient, nil, retries, reviewTimeout, tokenreview.AuthenticatorMetrics{
		RecordRequestTotal: func(context.Context, string) {}, RecordRequestLatency: func(context.Context, string, float64) {},
	})
	if err != nil {
		return nil, err
	}
	rights, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: rightsClient, AllowCacheTTL: allowTTL, DenyCacheTTL: denyTTL, WebhookRetryBackoff: &retries,
	}.New()
	return &access{tokens: tokencache.New(reviewer, false, allowTTL, denyTTL), rights: rights}, err
}

func (a *access) authenticate(ctx context.Context, token string) (user.Info, error) {
	result, known, err := a.tokens.AuthenticateToken(ctx, token)
	// The reviewer also reports a wrong token as an error. Only one from the request itself means that we could not ask.
	var status apierrors.APIStatus
	var network *url.Error
	switch {
	case errors.As(err, &status), errors.As(err, &network), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return nil, httperr.Refuse(http.StatusServiceUnavailable, "the token could not be checked: %v", err)
	case !known:
		return nil, httperr.Refuse(http.StatusUnauthorized, "the hub's Kubernetes does not accept this token: it is wrong or has expired")
	}
	return result.User, nil
}

// right is a verb on a resource of the fairlead.io group. An empty name stands for all.
type right struct{ verb, resource, namespace, name string }

func (c *call) may(r right) (bool, error) {
	switch {
	case c.ownTenant != nil:
		return c.tenantMay(r)
	case c.ownCluster != nil:
		return false, nil // the routes for a Steward ask isStewardOf
	}
	decision, _, err := c.access.rights.Authorize(c.ctx, authorizer.AttributesRecord{
		User: c.user, ResourceRequest: true, APIGroup: v1alpha1.Group, APIVersion: v1alpha1.GroupVersion.Version,
		Verb: r.verb, Resource: r.resource, Namespace: r.namespace, Name: r.name,
	})
	if decision != authorizer.DecisionAllow && err != nil {
		return false, httperr.Refuse(http.StatusServiceUnavailable, "the caller's rights could not be checked: %v", err)
	}
	return decision == authorizer.DecisionAllow, nil
}

func (c *call) require(r right) error {
	allowed, err := c.may(r)
	if err != nil || allowed {
		return err
	}
	return c.forbid(r)
}

func (c *call) forbid(r right) error {
	what := r.resource + "." + v1alpha1.Group
	if r.name != "" {
		what += fmt.Sprintf(" '%.300s'", path.Join(r.namespace, r.name))
	}
	remedy := "grant that verb with Kubernetes RBAC on the hub"
	switch {
	case c.ownTenant != nil:
		remedy = "a tenant's token is for that tenant's clusters alone"
	case c.ownCluster != nil:
		remedy = "a Steward's token is for reporting on its own cluster alone"
	}
	return httperr.Refuse(http.StatusForbidden, "%s may not %s %s: %s", c.user.GetName(), r.verb, what, remedy)
}
