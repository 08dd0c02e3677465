// Package claim upholds one-owner: an outside resource has one owner, or a known set of holders of which exactly the
// last cleans up.
//
// All that is known about a key is in one Claim, and every step is a create or a compare-and-swap of that object. A
// holder may leave only while another remains; the one that cannot must close the Claim, which keeps joiners out until
// it has cleaned up and deleted it. A Claim whose holders have all vanished stays, as the only record of the resource,
// and the next parent inherits it with its id.
//
// Each sync builds a Party for its parent. Policy gives the parent's key, Hold joins the Claim of that key, and
// BeginLeaving and Leave enclose the finalize call. A receipt, in an annotation on the parent, says what it holds.
package claim

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

var claimKind = v1alpha1.GroupVersion.WithKind("Claim")

// ErrNowLast means that the other holders left during a finalize call, so the hook must be called again as the last.
var ErrNowLast = errors.New("the other holders have left")

// Denied says why a parent gets no call.
type Denied struct{ Reason, Message string }

func (d *Denied) Error() string { return d.Message }

// Party is one parent's side of the protocol, for the length of one sync.
type Party struct {
	Policy *Policy
	// Controller is KIND/NAME.
	Controller string
	Finalizer  string
	Client     *guard.Client
	Claims     *store.Store
	// Parents holds Parent and the other objects of its kind.
	Parents *store.Store
	Parent  *store.Object
	// Kinds holds the controller's parents of every kind.
	Kinds []*store.Store
	// Staying reports whether a parent is selected and not being deleted.
	Staying func(*store.Object) bool
	// Enlist stores an annotation on the parent together with the finalizer.
	Enlist func(ctx context.Context, key, value string) error
}

// Needs is a store.Need for the Claims that the parent holds, waits for or names.
func (p *Party) Needs(claim store.Key, _ sets.Set[types.UID]) bool {
	if held := p.held(); held != nil && held.Name == claim.Name {
		return true
	}
	if key, err := p.Policy.Key(p.Parent); err == nil && Name(key) == claim.Name {
		return true
	}
	return receiptOf(p.Parent, p.Controller).Claim == claim.Name
}

// Hold takes the parent's claim unless it has it. It fails with a *Denied while the parent must wait. A parent that
// holds its claim, through this controller alone, costs no request.
func (p *Party) Hold(ctx context.Context) (*protocol.Claim, error) {
	key, err := p.Policy.Key(p.Parent)
	if err != nil {
		return nil, &Denied{
			v1alpha1.ReasonKeyInvalid, fmt.Sprintf("the expression in %s fails on this object: %v", v1alpha1.AnnotationClaim, err),
		}
	}
	if held := p.held(); held != nil && held.Spec.Key != key {
		// Finalizing the old key would let a typo destroy the resource.
		if held, err = p.read(ctx, held.Name); err != nil {
			return nil, err
		} else if held != nil && p.place(held) >= 0 {
			return nil, &Denied{v1alpha1.ReasonKeyChanged, fmt.Sprintf(
				"this object holds %q and now names %q: undo the edit, or delete the object to clean up the first", held.Spec.Key, key)}
		}
	}
	if err := p.checkLost(key); err != nil {
		return nil, err
	}
	var granted *protocol.Claim
	cached := true
	err = guard.Retry(ctx, func() error {
		current, err := decode(p.Claims.Get(store.Key{Name: Name(key)}))
		if !cached || err != nil {
			if current, err = p.read(ctx, Name(key)); err != nil {
				return err
			}
		}
		cached = false
		granted, err = p.take(ctx, key, current)
		return err
	})
	return granted, err
}

// checkLost denies another key to a parent whose Claim was deleted under it. The Claim cannot be made again meanwhile,
// since only the parent's spec may say what its key is.
func (p *Party) checkLost(key string) error {
	r := receiptOf(p.Parent, p.Controller)
	if !r.holds() || r.Claim == Name(key) || !p.enlisted(p.Parent) {
		return nil
	}
	return &Denied{v1alpha1.ReasonKeyChanged, fmt.Sprintf(
		"this object names %q but held another key, whose Claim was deleted: undo the edit, "+
			"or remove the annotation %s to abandon that resource",
		key, Annotation(p.Controller))}
}

func (p *Party) enlisted(parent *store.Object) bool {
	return slices.Contains(parent.GetFinalizers(), p.Finalizer)
}

// peers returns the other parents that carry the finalizer, among those that pick finds in each kind.
func (p *Party) peers(pick func(*store.Store) []*store.Object) (peers []*store.Object) {
	for _, kind := range p.Kinds {
		for _, other := range pick(kind) {
			if other.GetUID() != p.Parent.GetUID() && p.enlisted(other) {
				peers = append(peers, other)
			}
		}
	}
	return peers
}

func withReceiptFor(name string) func(*store.Store) []*store.Object {
	return func(kind *store.Store) []*store.Object { return kind.Tagged(Tag(name)) }
}

func (p *Party) take(ctx context.Context, key string, current *v1alpha1.Claim) (*protocol.Claim, error) {
	next, err := p.join(ctx, key, current)
	if denied := (*Denied)(nil); errors.As(err, &denied) {
		if err := p.enlist(ctx, Name(key), ""); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	// The finalizer comes first, so that no holder is without one. A crash here leaves a parent that holds nothing.
	if err := p.enlist(ctx, next.Name, next.Spec.ID); err != nil {
		return nil, err
	}
	if current == nil || !equality.Semantic.DeepEqual(current.Spec, next.Spec) {
		if err := p.save(ctx, next); err != nil {
			return nil, err
		}
		// Nothing fences this write against a parent that another process has finalized meanwhile.
		if _, err := p.Parents.Confirm(ctx, p.Parent); err != nil {
			return nil, err
		}
	}
	return &protocol.Claim{Key: key, ID: next.Spec.ID}, nil
}

// join returns the Claim as it must be for the parent to hold it.
func (p *Party) join(ctx context.Context, key string, current *v1alpha1.Claim) (*v1alpha1.Claim, error) {
	if current == nil {
		return p.found(key)
	}
	next := current.DeepCopy()
	if _, err := p.succeed(ctx, next); err != nil {
		return nil, err
	}
	spec := &next.Spec
	if i := p.place(next); i >= 0 {
		if spec.Holders[i].UID != p.Parent.GetUID() {
			spec.RestoredAt = new(metav1.Now())
		}
		spec.Holders[i], spec.Closing = p.holder(), false
		allAgreeToShare := p.Policy.Mode == v1alpha1.ClaimShared && p.allOurs(next)
		if len(spec.Holders) == 1 || allAgreeToShare {
			spec.Mode = p.Policy.Mode
		}
		return next, nil
	}
	shared := spec.Mode == v1alpha1.ClaimShared && p.Policy.Mode == v1alpha1.ClaimShared
	if !shared || spec.Closing || len(spec.Holders) >= v1alpha1.MaxClaimHolders {
		var err error
		if spec.Holders, err = p.others(ctx, current); err != nil {
			return nil, err
		}
		switch {
		case len(spec.Holders) == 0:
			spec.Mode, spec.Closing = p.Policy.Mode, false
		case !shared:
			return nil, heldBy(key, spec.Holders[0])
		case spec.Closing:
			return nil, &Denied{
				v1alpha1.ReasonClaimClosing,
				fmt.Sprintf("%q is being cleaned up by %s; this object follows", key, describe(spec.Holders[0])),
			}
		case len(spec.Holders) >= v1alpha1.MaxClaimHolders:
			return nil, &Denied{
				v1alpha1.ReasonClaimHeld, fmt.Sprintf("%q has %d holders, which is the limit", key, v1alpha1.MaxClaimHolders),
			}
		}
	}
	spec.Holders = append(spec.Holders, p.holder())
	return next, nil
}

// found makes a new Claim. If the old one was lost or deleted, the receipts bring back its id and its owner.
func (p *Party) found(key string) (*v1alpha1.Claim, error) {
	c := &v1alpha1.Claim{
		ObjectMeta: metav1.ObjectMeta{Name: Name(key)},
		Spec:       v1alpha1.ClaimSpec{Key: key, Mode: p.Policy.Mode, Holders: []v1alpha1.ClaimHolder{p.holder()}},
	}
	mine := receiptOf(p.Parent, p.Controller)
	if mine.Claim == c.Name {
		c.Spec.ID = mine.ID
	}
	waited := mine.Claim == c.Name && mine.ID == ""
	for _, other := range p.peers(withReceiptFor(c.Name)) {
		theirs := receiptOf(other, p.Controller)
		if theirs.Claim != c.Name || !theirs.holds() {
			continue
		}
		switch holder := holderOf(other, p.Controller); {
		case !p.names(other, key):
			// Its key may be mistyped. Only those who saw the Claim wait, or a forged receipt could block any key.
			if waited {
				return nil, heldBy(key, holder)
			}
		case p.Policy.Mode == v1alpha1.ClaimExclusive && c.Spec.ID == "":
			return nil, heldBy(key, holder) // its own sync takes the Claim again, or drops the receipt
		case p.Policy.Mode == v1alpha1.ClaimShared && len(c.Spec.Holders) < v1alpha1.MaxClaimHolders:
			c.Spec.ID, c.Spec.Holders = cmp.Or(c.Spec.ID, theirs.ID), append(c.Spec.Holders, holder)
		}
	}
	if c.Spec.ID == "" {
		c.Spec.ID = strings.ToLower(rand.Text())
	}
	return c, nil
}

func (p *Party) names(parent *store.Object, key string) bool {
	named, err := p.Policy.Key(parent)
	return err == nil && named == key
}

func (p *Party) allOurs(c *v1alpha1.Claim) bool {
	return !slices.ContainsFunc(c.Spec.Holders, func(h v1alpha1.ClaimHolder) bool { return h.Controller != p.Controller })
}

func heldBy(key string, holder v1alpha1.ClaimHolder) error {
	return &Denied{
		v1alpha1.ReasonClaimHeld, fmt.Sprintf("%q is held by %s; this object takes over once that is gone", key, describe(holder)),
	}
}

func (p *Party) enlist(ctx context.Context, name, id string) error {
	uid := p.Parent.GetUID()
	old := receiptOf(p.Parent, p.Controller)
	unbound := id == "" || p.awaitsRebinding(name, old)
	if old.Claim == name && unbound {
		uid = old.UID // the sign of a restore stays until the Claim has the new UID
	}
	return p.sign(ctx, receipt{UID: uid, Claim: name, ID: id})
}

func (p *Party) sign(ctx context.Context, r receipt) error {
	r.Version, r.Parent = receiptVersion, store.QualifiedName(p.Parent)
	text, _ := json.Marshal(r) // plain fields only
	return p.Enlist(ctx, Annotation(p.Controller), string(text))
}

func (p *Party) awaitsRebinding(name string, old receipt) bool {
	c := salvage(p.Claims.Get(store.Key{Name: name}))
	return c != nil && slices.ContainsFunc(c.Spec.Holders, func(h v1alpha1.ClaimHolder) bool { return h.UID == old.UID })
}

func (p *Party) read(ctx context.Context, name string) (*v1alpha1.Claim, error) {
	live, err := p.Claims.Refresh(ctx, store.Key{Name: name})
	if err != nil {
		return nil, err
	}
	return decode(live)
}

// save creates or updates a Claim. Any lost race is ErrStale.
func (p *Party) save(ctx context.Context, c *v1alpha1.Claim) error {
	err := p.Claims.Write(ctx, p.Client.Save, encode(c))
	if guard.LostRace(err) {
		err = guard.ErrStale
	}
	if err != nil {
		return fmt.Errorf("write Claim %s: %w", c.Name, err)
	}
	return nil
}

// decode fails for what an earlier schema let in. Acting on a part of a Claim could drop a holder.
func decode(obj *store.Object) (*v1alpha1.Claim, error) {
	if obj == nil {
		return nil, nil
	}
	c := &v1alpha1.Claim{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, c); err != nil {
		return nil, fmt.Errorf("the Claim %s cannot be read (%.300s): correct it with kubectl", obj.GetName(), err.Error())
	}
	return c, nil
}

// salvage returns what can be read of a Claim. That is good for finding it, and for nothing that writes it.
func salvage(obj *store.Object) *v1alpha1.Claim {
	c, err := decode(obj)
	if err != nil {
		c = &v1alpha1.Claim{}
		data, _ := obj.MarshalJSON() // it came from JSON
		_ = kube.Salvage(data, c)
	}
	return c
}

func encode(c *v1alpha1.Claim) *store.Object {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(c)
	obj := &store.Object{Object: content}
	obj.SetGroupVersionKind(claimKind)
	return obj
}
