package claim

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// restoreGrace is how long a restore is given to bring back the remaining holders.
const restoreGrace = 10 * time.Minute

func recent(t metav1.Time) bool { return time.Since(t.Time) < restoreGrace }

func holderOf(parent *store.Object, controller string) v1alpha1.ClaimHolder {
	return v1alpha1.ClaimHolder{
		Controller: controller, APIVersion: parent.GetAPIVersion(), Kind: parent.GetKind(),
		Namespace: parent.GetNamespace(), Name: parent.GetName(), UID: parent.GetUID(),
	}
}

func (p *Party) holder() v1alpha1.ClaimHolder { return holderOf(p.Parent, p.Controller) }

func groupKind(h v1alpha1.ClaimHolder) schema.GroupKind {
	return schema.FromAPIVersionAndKind(h.APIVersion, h.Kind).GroupKind()
}

func holderTag(h v1alpha1.ClaimHolder) string {
	return fmt.Sprintf("holder:%s/%s/%s/%s", h.Controller, groupKind(h), h.Namespace, h.Name)
}

func describe(h v1alpha1.ClaimHolder) string {
	return fmt.Sprintf("%s %s (through %s)", h.Kind, path.Join(h.Namespace, h.Name), h.Controller)
}

// embodies reports whether an object that has a holder's name is that holder: itself, or its restored copy.
func embodies(obj *store.Object, h v1alpha1.ClaimHolder, c *v1alpha1.Claim) bool {
	if obj.GetUID() == h.UID {
		return true
	}
	r := receiptOf(obj, h.Controller)
	return r.Claim == c.Name && r.ID == c.Spec.ID && r.UID == h.UID
}

// place is the parent's index among the holders, or -1.
func (p *Party) place(c *v1alpha1.Claim) int {
	me := p.holder()
	return slices.IndexFunc(c.Spec.Holders, func(h v1alpha1.ClaimHolder) bool {
		return h.Name == me.Name && holderTag(h) == holderTag(me) && embodies(p.Parent, h, c)
	})
}

// succeed gives the parent the entries that it holds through controllers that are gone, and reports whether there were
// any. Nobody else would ever give them up.
func (p *Party) succeed(ctx context.Context, c *v1alpha1.Claim) (changed bool, err error) {
	for i, h := range slices.Backward(c.Spec.Holders) {
		if h.UID != p.Parent.GetUID() || h.Controller == p.Controller {
			continue
		}
		kind, name, _ := strings.Cut(h.Controller, "/")
		controller := &store.Object{}
		controller.SetGroupVersionKind(mc.GroupVersion.WithKind(kind))
		if err := p.Client.Get(ctx, store.Key{Name: name}, controller); err == nil {
			continue
		} else if !apierrors.IsNotFound(err) || guard.NotServed(err) {
			return false, fmt.Errorf("look for %s, which holds %q: %w", h.Controller, c.Spec.Key, err)
		}
		if changed = true; p.place(c) < 0 {
			c.Spec.Holders[i] = p.holder()
		} else {
			c.Spec.Holders = slices.Delete(c.Spec.Holders, i, i+1)
		}
	}
	return changed, nil
}

// held is the Claim that lists the parent, as far as the cache knows.
func (p *Party) held() *v1alpha1.Claim {
	for _, obj := range p.Claims.Tagged(holderTag(p.holder())) {
		if c := salvage(obj); p.place(c) >= 0 {
			return c
		}
	}
	return nil
}

// restoring reports whether a missing holder may be one that a restore has not reached yet.
func (p *Party) restoring(c *v1alpha1.Claim) bool {
	r := receiptOf(p.Parent, p.Controller)
	claimRestored := c.Spec.RestoredAt != nil && recent(*c.Spec.RestoredAt)
	parentRestored := r.Claim == c.Name && r.UID != p.Parent.GetUID() && recent(p.Parent.GetCreationTimestamp())
	return claimRestored || parentRestored
}

// others returns the holders besides the parent, less those that have vanished. It looks no further than the first
// that is alive.
func (p *Party) others(ctx context.Context, c *v1alpha1.Claim) ([]v1alpha1.ClaimHolder, error) {
	holders := slices.Clone(c.Spec.Holders)
	if i := p.place(c); i >= 0 {
		holders = slices.Delete(holders, i, i+1)
	}
	if p.restoring(c) {
		return holders, nil
	}
	for len(holders) > 0 {
		if alive, err := p.alive(ctx, holders[0], c); err != nil {
			return nil, fmt.Errorf("look for %s, which holds %q: %w", describe(holders[0]), c.Spec.Key, err)
		} else if alive {
			break
		}
		holders = holders[1:]
	}
	return holders, nil
}

// alive reads live, since a cache that lacks the holder proves nothing.
func (p *Party) alive(ctx context.Context, h v1alpha1.ClaimHolder, c *v1alpha1.Claim) (bool, error) {
	key, obj := store.Key{Namespace: h.Namespace, Name: h.Name}, &store.Object{}
	obj.SetGroupVersionKind(schema.FromAPIVersionAndKind(h.APIVersion, h.Kind))
	err := p.Client.Get(ctx, key, obj)
	if guard.NotServed(err) {
		// The holder may live on in another version.
		served, lookupErr := p.Client.ServedKind(groupKind(h))
		if meta.IsNoMatchError(lookupErr) {
			return false, nil
		} else if lookupErr != nil {
			return false, lookupErr
		}
		obj.SetGroupVersionKind(served)
		err = p.Client.Get(ctx, key, obj)
	}
	if apierrors.IsNotFound(err) && !guard.NotServed(err) {
		return false, nil
	}
	return err == nil && embodies(obj, h, c), err
}
