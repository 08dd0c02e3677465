package registry

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const (
	defaultTokenTTL = "2160h"
	maxTokenTTL     = 87600 * time.Hour
	maxTenantTokens = 100
)

func expired(t v1alpha1.TenantToken) bool { return !time.Now().Before(t.Expires.Time) }

func (h tenantHandlers) createTenantToken(c *call, id, lifetime string) (reply, error) {
	ttl, err := time.ParseDuration(cmp.Or(lifetime, defaultTokenTTL))
	if err != nil || ttl < time.Second || ttl > maxTokenTTL {
		return reply{}, httperr.Refuse(http.StatusBadRequest, "ttl is '%.100s': use 1s to 87600h, as in 720h", lifetime)
	}
	if err := c.require(tenantRight(v1alpha1.VerbUse, id)); err != nil {
		return reply{}, err
	}
	token := newBearerToken(tenantTokenPrefix, id)
	record := v1alpha1.TenantToken{
		ID: strings.ToLower(rand.Text()[:10]), Digest: v1alpha1.DigestOf(token),
		Expires: metav1.NewTime(time.Now().Add(ttl).UTC().Truncate(time.Second)),
	}
	_, err = h.tenants.update(c, id, func(tenant *v1alpha1.Tenant) error {
		live := slices.DeleteFunc(tenant.Spec.Tokens, expired)
		switch {
		case slices.ContainsFunc(live, func(t v1alpha1.TenantToken) bool { return t.ID == record.ID }): // after a lost reply
		case tenant.DeletionTimestamp != nil:
			return errNoTenant(id)
		case len(live) >= maxTenantTokens:
			return httperr.Refuse(http.StatusUnprocessableEntity,
				"tenant '%s' has the limit of %d tokens: end one with 'fairlead tenant revoke'", id, maxTenantTokens)
		default:
			live = append(live, record)
		}
		tenant.Spec.Tokens = live
		return nil
	})
	c.addToAudit("tokenID", record.ID)
	return reply{http.StatusCreated, restapi.TenantToken{ID: record.ID, Expires: record.Expires.Time, Token: token}}, err
}

func (h tenantHandlers) listTenantTokens(c *call, id string) (reply, error) {
	tenant, err := h.tenants.readFor(c, "update", id)
	if err != nil {
		return reply{}, err
	}
	out := []restapi.TenantToken{}
	for _, t := range slices.DeleteFunc(tenant.Spec.Tokens, expired) {
		out = append(out, restapi.TenantToken{ID: t.ID, Expires: t.Expires.UTC()})
	}
	return ok(out, nil)
}

func (h tenantHandlers) deleteTenantToken(c *call, id, tokenID string) (reply, error) {
	found := false // it stays set across a lost reply
	_, err := h.tenants.update(c, id, func(tenant *v1alpha1.Tenant) error {
		had := len(tenant.Spec.Tokens)
		tenant.Spec.Tokens = slices.DeleteFunc(tenant.Spec.Tokens, func(t v1alpha1.TenantToken) bool { return t.ID == tokenID })
		if found = found || len(tenant.Spec.Tokens) < had; !found {
			// What was given may be the token itself, so it stays out of the message.
			return httperr.Refuse(http.StatusNotFound,
				"tenant '%s' has no token of that id: 'fairlead tenant tokens %[1]s' lists the ids", id)
		}
		return nil
	})
	if found {
		c.addToAudit("tokenID", tokenID)
	}
	return reply{code: http.StatusNoContent}, err
}
