package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// ErrAccess means that the credentials are bad, or lack a right that approval needs.
var ErrAccess = errors.New("no access")

const reviewTries = 3

type right authorizationv1.ResourceAttributes

func (r right) String() string {
	resource := strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")
	if r.Name != "" {
		resource += " named " + r.Name
	}
	return r.Verb + " on " + resource
}

// accessReviewer asks the API server whether the credentials suffice.
type accessReviewer struct {
	kube   *guard.Client
	host   string
	dryRun bool
}

func (a accessReviewer) needed(policy *Policy) []right {
	const group, requests = certificatesv1.GroupName, "certificatesigningrequests"
	rights := []right{
		{Verb: "list", Group: group, Resource: requests}, {Verb: "watch", Group: group, Resource: requests},
		{Verb: "get", Resource: "nodes"}, {Verb: "list", Resource: "nodes"}, {Verb: "watch", Resource: "nodes"},
	}
	if a.dryRun {
		return rights
	}
	rights = append(rights, right{Verb: "update", Group: group, Resource: requests, Subresource: "approval"})
	for _, signer := range policy.signers {
		rights = append(rights, right{Verb: "approve", Group: group, Resource: "signers", Name: signer})
	}
	return rights
}

// check asks before there is anything to approve, so that a missing right does not look like a slow node.
func (a accessReviewer) check(ctx context.Context, policy *Policy) error {
	rights := a.needed(policy)
	missing := make([]string, len(rights))
	var reviews errgroup.Group
	for i, r := range rights {
		reviews.Go(func() error {
			allowed, err := a.may(ctx, r)
			if wide := r; err == nil && !allowed && r.Resource == "signers" {
				wide.Name = "kubernetes.io/*"
				allowed, err = a.may(ctx, wide)
			}
			if !allowed {
				missing[i] = r.String()
			}
			return err
		})
	}
	err := reviews.Wait()
	missing = slices.DeleteFunc(missing, func(s string) bool { return s == "" })
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w: %s does not accept the credentials (401 Unauthorized): renew those in the kubeconfig", ErrAccess, a.host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %s lets these credentials ask nothing, so check that the kubeconfig has any: %w", ErrAccess, a.host, err)
	case err != nil:
		return fmt.Errorf("ask %s about the rights of these credentials: %w", a.host, err)
	case len(missing) > 0:
		return fmt.Errorf("%w: the credentials lack these rights, which a ClusterRole must grant: %s", ErrAccess,
			strings.Join(missing, "; "))
	}
	return nil
}

func (a accessReviewer) may(ctx context.Context, r right) (bool, error) {
	for try := 1; ; try++ {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = (*authorizationv1.ResourceAttributes)(&r)
		err := a.kube.Create(ctx, review)
		if !guard.OutcomeUnknown(err) || try == reviewTries || !worker.Sleep(ctx, time.Duration(try)*200*time.Millisecond) {
			return review.Status.Allowed, err
		}
	}
}
