package registry

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// tenantHandlers serve /tenants.
type tenantHandlers struct {
	tenants   *tenantCollection
	kube      *guard.Client
	log       *slog.Logger
	finalizer tenantFinalizer
}

func (h tenantHandlers) listTenants(c *call, params restapi.ListTenantsParams) (reply, error) {
	p, err := parsePage(params.Limit, params.After)
	var list v1alpha1.TenantList
	if c.caller.ownTenant != nil {
		list.Items = append(list.Items, *c.caller.ownTenant)
	} else if err = cmp.Or(err, c.require(tenantRight("list", ""))); err == nil {
		err = h.kube.List(c.ctx, &list)
	}
	if err != nil {
		return reply{}, err
	}
	out := make([]restapi.Tenant, len(list.Items))
	for i := range list.Items {
		out[i] = restapi.Tenant(tenantInput(&list.Items[i]))
	}
	return ok(cut(c, out, p, func(t restapi.Tenant) position { return position{id: t.ID} }), nil)
}

// policyLag is about 5 s, for the admission policy's cache to learn that a Tenant's last cluster has gone.
var policyLag = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 10}

func refusedByPolicy(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "fairlead-tenant-has-clusters")
}

// deleteTenant is one side of the protocol at closingAnnotation.
func (h tenantHandlers) deleteTenant(c *call, id string) (reply, error) {
	mark := rand.Text()
	closeIfEmpty := func(tenant *v1alpha1.Tenant) error {
		if tenant.Annotations[v1alpha1.AbandonAnnotation] == "true" {
			return nil
		}
		// The first look spares the writes in the usual case.
		err := h.refuseIfOccupied(c, tenant)
		if err == nil && tenant.Annotations[closingAnnotation] != mark {
			metav1.SetMetaDataAnnotation(&tenant.ObjectMeta, closingAnnotation, mark)
			if err = h.kube.Update(c.ctx, tenant); err == nil {
				err = h.refuseIfOccupied(c, tenant)
			}
		}
		return err
	}
	var tenant *v1alpha1.Tenant
	var meant types.UID
	err := retry.OnError(policyLag, refusedByPolicy, func() (err error) {
		tenant, err = h.tenants.remove(c, id, func(tenant *v1alpha1.Tenant) error {
			if meant = cmp.Or(meant, tenant.UID); tenant.UID != meant {
				return guard.ErrGone
			}
			return closeIfEmpty(tenant)
		})
		return err
	})
	if err == nil {
		// So that the id is free once we answer. The leader does it if this fails.
		if err := h.finalizer.release(c.ctx, tenant); err != nil {
			h.log.Warn("a deleted Tenant is still there", "tenant", id, "cause", err)
		}
	}
	return reply{code: http.StatusNoContent}, err
}

func (h tenantHandlers) refuseIfOccupied(c *call, tenant *v1alpha1.Tenant) error {
	member, err := aClusterOf(c.ctx, h.kube, tenant)
	if err == nil && member != "" {
		err = httperr.Refuse(http.StatusForbidden,
			"tenant '%s' still has clusters, such as '%s': delete them or move them to another tenant first", tenant.Name, member)
	}
	return err
}
