package registry

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// No write spans a Tenant and a Cluster. So each side writes its own object and then reads the other, and at least one
// of them sees its rival:
//
//   - A delete marks the Tenant, looks for clusters, and deletes the Tenant only if it is still exactly as marked.
//   - A create stores the Cluster and reads the Tenant again. It takes a mark away, which makes that delete start
//     over and find the cluster. If the Tenant has gone already, it takes the cluster back.
//
// A delete by kubectl sets no mark. An admission policy refuses it, and the finalizer covers that policy's lag.
const closingAnnotation = "fairlead.io/closing"

func errNoTenant(id string) error {
	return httperr.Refuse(http.StatusUnprocessableEntity, "tenant '%.100s' does not exist: create it first, or give its whole id, as in t-lab", id)
}

// admitCluster guards entry into a tenant, whose Secrets go to whoever enrols.
func admitCluster(c *call, before *v1alpha1.Cluster, after restapi.ClusterInput) (err error) {
	kept := func(before, after map[string]string) bool { return maps.Equal(reserved(before), reserved(after)) }
	if c.ownTenant != nil && (!kept(before.Labels, after.Labels) || !kept(before.Spec.Facts, after.Facts) || !kept(before.Annotations, after.Annotations)) {
		return httperr.Refuse(http.StatusForbidden, "a tenant's token cannot change labels, facts or annotations under %s: leave them as they are", v1alpha1.Group)
	}
	if after.Tenant == before.Spec.Tenant {
		return nil
	}
	if err := c.require(tenants.right(v1alpha1.VerbUse, after.Tenant)); err != nil {
		return err
	}
	tenant := c.ownTenant
	if tenant == nil {
		if tenant, err = c.livingTenant(after.Tenant); err != nil {
			return err
		}
	}
	if tenant == nil {
		return cmp.Or(c.takeBackEarlierAttempt(before, after.Tenant), errNoTenant(after.Tenant))
	}
	c.entry = &entry{tenant: tenant, before: before.DeepCopy()}
	return c.takePlace(tenant, before.Name)
}

// entry is a cluster's way into a tenant, between admitCluster and confirmEntry.
type entry struct {
	tenant *v1alpha1.Tenant
	// before has no UID if the cluster is new.
	before *v1alpha1.Cluster
}

// confirmEntry runs once the cluster is stored. It writes only after meeting a delete, or for a Tenant so new that
// it lacks its finalizer.
func confirmEntry(c *call, cluster *v1alpha1.Cluster) error {
	if c.entry == nil || c.entry.tenant.Name != cluster.Spec.Tenant {
		return nil
	}
	tenant, err := c.livingTenant(c.entry.tenant.Name)
	if err != nil {
		return err
	}
	stands := tenant != nil && tenant.UID == c.entry.tenant.UID
	if stands && (metav1.HasAnnotation(tenant.ObjectMeta, closingAnnotation) || !controllerutil.ContainsFinalizer(tenant, v1alpha1.TenantFinalizer)) {
		tenant = tenant.DeepCopy()
		err = c.Kube.Mutate(c.ctx, tenant, func() error {
			if tenant.DeletionTimestamp != nil {
				return guard.ErrGone
			}
			delete(tenant.Annotations, closingAnnotation)
			controllerutil.AddFinalizer(tenant, v1alpha1.TenantFinalizer)
			return nil
		})
		stands = !errors.Is(err, guard.ErrGone)
	}
	if stands {
		return err
	}
	if err := c.takeBack(cluster, c.entry.before); err != nil {
		return err
	}
	return errNoTenant(c.entry.tenant.Name)
}

// takeBackEarlierAttempt finishes the work of a hub that crashed between storing a cluster and confirming it. One
// that was moved or edited since is in use, so a late repeat of its create leaves it alone.
func (c *call) takeBackEarlierAttempt(wanted *v1alpha1.Cluster, tenant string) error {
	if wanted.UID != "" {
		return nil
	}
	made, err := c.findCluster(wanted.Name)
	if made != nil && made.Annotations[requestAnnotation] == wanted.Annotations[requestAnnotation] &&
		made.Spec.Tenant == tenant && made.Generation == 1 {
		return c.takeBack(made, wanted)
	}
	return err
}

// takeBack undoes a create or a move. It leaves a new cluster alone once someone has installed or reissued it.
func (c *call) takeBack(cluster, before *v1alpha1.Cluster) error {
	err := guard.Retry(c.ctx, func() error {
		live := cluster.DeepCopy()
		err := c.Kube.Mutate(c.ctx, live, func() error {
			switch {
			case live.Spec.Tenant != cluster.Spec.Tenant, before.UID == "" && live.Spec.Enrolment != nil:
				return guard.ErrGone
			case before.UID != "":
				return storeCluster(clusterInput(before), live)
			}
			delete(live.Annotations, v1alpha1.ProtectedAnnotation)
			return nil
		})
		if err != nil || before.UID != "" {
			return err
		}
		return c.Kube.DeleteUnchanged(c.ctx, live)
	})
	return guard.IgnoreGone(err)
}

// policyLag is about 5 s, for the admission policy's cache to learn that a Tenant's last cluster has gone.
var policyLag = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 10}

func refusedByPolicy(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "fairlead-tenant-has-clusters")
}

func deleteTenant(c *call, id string) (reply, error) {
	mark := rand.Text()
	closeIfEmpty := func(tenant *v1alpha1.Tenant) error {
		if tenant.Annotations[v1alpha1.AbandonAnnotation] == "true" {
			return nil
		}
		// The first look spares the writes in the usual case.
		err := c.refuseIfOccupied(tenant)
		if err == nil && tenant.Annotations[closingAnnotation] != mark {
			metav1.SetMetaDataAnnotation(&tenant.ObjectMeta, closingAnnotation, mark)
			if err = c.Kube.Update(c.ctx, tenant); err == nil {
				err = c.refuseIfOccupied(tenant)
			}
		}
		return err
	}
	var tenant *v1alpha1.Tenant
	var meant types.UID
	err := retry.OnError(policyLag, refusedByPolicy, func() (err error) {
		tenant, err = tenants.remove(c, id, func(tenant *v1alpha1.Tenant) error {
			if meant = cmp.Or(meant, tenant.UID); tenant.UID != meant {
				return guard.ErrGone
			}
			return closeIfEmpty(tenant)
		})
		return err
	})
	if err == nil {
		// So that the id is free once we answer. The leader does it if this fails.
		if err := c.releaseTenant(c.ctx, tenant); err != nil {
			c.Log.Warn("a deleted Tenant is still there", "tenant", id, "cause", err)
		}
	}
	return reply{code: http.StatusNoContent}, err
}

func (c *call) refuseIfOccupied(tenant *v1alpha1.Tenant) error {
	member, err := c.aClusterOf(c.ctx, tenant)
	if err == nil && member != "" {
		err = httperr.Refuse(http.StatusForbidden, "tenant '%s' still has clusters, such as '%s': delete them or move them to another tenant first", tenant.Name, member)
	}
	return err
}

func refuseIfProtected(noun string, obj client.Object) error {
	if !v1alpha1.Protected(obj) {
		return nil
	}
	return httperr.Refuse(http.StatusForbidden, "%s '%s' is protected from deletion: first set its annotation %s to false", noun, obj.GetName(), v1alpha1.ProtectedAnnotation)
}
