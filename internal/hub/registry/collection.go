package registry

import (
	"cmp"
	"errors"
	"net/http"

	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

const (
	// requestAnnotation has fingerprints of the key and body of the create, by which a repeat recognises its object.
	requestAnnotation = "fairlead.io/create-request"
	maxKeyLength      = 255
	maxIDAttempts     = 8
	writeLocks        = 256
)

// collection is the REST verbs for one kind. T is the Kubernetes object, and In the fields that callers write.
type collection[T client.Object, In any] struct {
	kube *guard.Client
	// writing queues this replica's writes to one object, which would otherwise only make each other retry.
	writing keymutex.KeyMutex

	noun, prefix string
	empty        func() T
	idOf         func(In) string
	// input reads the writable fields from an object, and store writes them into one.
	input func(T) In
	store func(In, T) error
	// complete checks a POST or PUT body, and fills in from current what a PUT keeps.
	complete func(given, current In) (In, error)
	// admit, if set, checks a change against rights and other objects.
	admit func(c *call, before T, after In) error
	// fill, if set, adds defaults to an object made from a whole body. confirm, if set, runs once that is stored.
	fill, confirm func(*call, T) error
	// tenantOf is set for a kind that a tenant's token manages.
	tenantOf func(T) string
	// output gives the reply. The caller's standing decides whether it may contain an install URL.
	output func(*call, T, standing) (any, error)
}

// standing is how a caller came to see an object.
type standing int

const (
	reader standing = iota
	creator
	updater
)

func (k *collection[T, In]) right(verb, id string) right {
	return right{verb: verb, resource: k.noun + "s", name: id}
}

func (k *collection[T, In]) named(id string) T {
	obj := k.empty()
	obj.SetName(id)
	return obj
}

// missing turns the absence of an object into a 404.
func (k *collection[T, In]) missing(id string, err error) error {
	if errors.Is(err, guard.ErrGone) {
		return httperr.Refuse(http.StatusNotFound, "%s '%.100s' not found", k.noun, id)
	}
	return err
}

// read is a live read, with no check of rights.
func (k *collection[T, In]) read(c *call, id string) (T, error) {
	obj := k.named(id)
	if !validID(id) {
		return obj, k.missing(id, guard.ErrGone)
	}
	return obj, k.missing(id, k.kube.Refresh(c.ctx, obj))
}

// readFor reads an object for a caller who has the verb on it.
func (k *collection[T, In]) readFor(c *call, verb, id string) (obj T, err error) {
	if err := k.authorise(c, verb, id); err != nil {
		return obj, err
	}
	if obj, err = k.read(c, id); err != nil {
		return obj, err
	}
	return obj, k.checkOwner(c, verb, obj)
}

// authorise is the check ahead of a read. A tenant's token is judged by checkOwner instead, on the very object that
// is shown or changed, since that may move to another tenant at any moment.
func (k *collection[T, In]) authorise(c *call, verb, id string) error {
	if c.caller.ownTenant != nil && k.tenantOf != nil {
		return nil
	}
	return c.require(k.right(verb, id))
}

func (k *collection[T, In]) checkOwner(c *call, verb string, obj T) error {
	if c.caller.ownTenant != nil && k.tenantOf != nil && k.tenantOf(obj) != c.caller.ownTenant.Name {
		return c.forbid(k.right(verb, obj.GetName()))
	}
	return nil
}

// update changes an object in one write, for a caller who may. The change is run again after a lost race.
func (k *collection[T, In]) update(c *call, id string, change func(T) error) (T, error) {
	obj := k.named(id)
	if err := k.authorise(c, "update", id); err != nil {
		return obj, err
	}
	return obj, k.mutate(c, obj, change)
}

// mutate is update for a caller whose right is settled.
func (k *collection[T, In]) mutate(c *call, obj T, change func(T) error) error {
	id := obj.GetName()
	if !validID(id) {
		return k.missing(id, guard.ErrGone)
	}
	c.addToAudit(k.noun, id)
	k.writing.LockKey(id)
	defer func() { _ = k.writing.UnlockKey(id) }()
	change = k.ifMatch(c, change)
	return k.missing(id, k.kube.Mutate(c.ctx, obj, func() error {
		if err := k.checkOwner(c, "update", obj); err != nil {
			return err
		}
		return change(obj)
	}))
}

// remove deletes the object that has the id now, and returns it as it was. The checks, and prepare if it is set, apply
// to the very version that is deleted.
func (k *collection[T, In]) remove(c *call, id string, prepare func(T) error) (T, error) {
	obj, err := k.readFor(c, "delete", id)
	if err != nil {
		return obj, err
	}
	c.addToAudit(k.noun, id)
	again := false
	err = guard.Retry(c.ctx, func() error {
		if again {
			live := obj.DeepCopyObject().(T) // a failed read must not cost obj its identity
			if err := k.kube.Refresh(c.ctx, live); err != nil || live.GetDeletionTimestamp() != nil {
				return err
			}
			obj = live
		}
		again = true
		err := cmp.Or(k.checkOwner(c, "delete", obj), k.checkMatch(c, obj), refuseIfProtected(k.noun, obj))
		if err == nil && prepare != nil {
			err = prepare(obj)
		}
		if err != nil {
			return err
		}
		return k.kube.DeleteUnchanged(c.ctx, obj)
	})
	if errors.Is(err, guard.ErrGone) {
		return obj, nil
	}
	return obj, err
}

func (k *collection[T, In]) write(c *call, in In, obj T) error {
	if k.admit != nil {
		if err := k.admit(c, obj, in); err != nil {
			return err
		}
	}
	return k.store(in, obj)
}

// replace is write for a whole body.
func (k *collection[T, In]) replace(c *call, given In, obj T) error {
	in, err := k.complete(given, k.input(obj))
	if err == nil {
		err = k.write(c, in, obj)
	}
	if err == nil && k.fill != nil {
		err = k.fill(c, obj)
	}
	return err
}

// confirmed follows the write of a whole body, which ended with err.
func (k *collection[T, In]) confirmed(c *call, obj T, err error) error {
	if err != nil || k.confirm == nil {
		return err
	}
	return k.confirm(c, obj)
}

func (k *collection[T, In]) reply(c *call, code int, obj T, as standing, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	out, err := k.output(c, obj, as)
	if err == nil {
		c.header.Set("ETag", k.etag(obj))
	}
	return reply{code, out}, err
}

func refuseIfProtected(noun string, obj client.Object) error {
	if !v1alpha1.Protected(obj) {
		return nil
	}
	return httperr.Refuse(http.StatusForbidden,
		"%s '%s' is protected from deletion: first set its annotation %s to false", noun, obj.GetName(), v1alpha1.ProtectedAnnotation)
}
