package registry

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

func (k *collection[T, In]) readInput(c *call) (in In, err error) {
	b, err := c.readBody(jsonType)
	if err == nil {
		err = cmp.Or(decode(b.data, &in), b.refuseNulls("facts", "labels", "annotations"))
	}
	return in, err
}

func (k *collection[T, In]) get(c *call, id string) (reply, error) {
	obj, err := k.readFor(c, "get", id)
	return k.reply(c, http.StatusOK, obj, reader, err)
}

func (k *collection[T, In]) post(c *call, key string) (reply, error) {
	if len(key) > maxKeyLength {
		return reply{}, httperr.Refuse(http.StatusBadRequest, "the Idempotency-Key is longer than the limit of %d characters", maxKeyLength)
	}
	in, err := k.readInput(c)
	if err != nil {
		return reply{}, err
	}
	// Without a key from the caller, one of our own still settles a reply lost between the hub and Kubernetes.
	request := link.Fingerprint(c.caller.name(), cmp.Or(key, rand.Text()))
	for attempt := 0; ; attempt++ {
		id := cmp.Or(k.idOf(in), generateID(k.prefix, request, attempt))
		obj, err := k.create(c, withPrefix(k.prefix, id), in, request)
		if !httperr.Refused(err, http.StatusConflict) || k.idOf(in) != "" || attempt == maxIDAttempts {
			return k.reply(c, http.StatusCreated, obj, creator, err)
		}
	}
}

// create is one write. An object that the same request made earlier counts as made now.
func (k *collection[T, In]) create(c *call, id string, in In, request string) (T, error) {
	obj, stamp := k.named(id), request+"."+link.Fingerprint(in)
	obj.SetAnnotations(map[string]string{requestAnnotation: stamp})
	if err := cmp.Or(c.require(k.right("create", "")), checkID(id)); err != nil {
		return obj, err
	}
	if err := k.replace(c, in, obj); err != nil {
		return obj, err
	}
	c.addToAudit(k.noun, id)
	err := guard.Ensure(c.ctx, k.kube, obj, func(existing T) bool { return existing.GetAnnotations()[requestAnnotation] == stamp })
	switch {
	case !errors.Is(err, guard.ErrExists):
		// A repeat may find its object in another tenant by now.
		return obj, cmp.Or(k.confirmed(c, obj, err), k.checkOwner(c, "get", obj))
	case strings.HasPrefix(obj.GetAnnotations()[requestAnnotation], request+"."):
		return obj, httperr.Refuse(http.StatusUnprocessableEntity,
			"this Idempotency-Key made %s '%s' from another body: use a new key", k.noun, id)
	}
	return obj, httperr.Refuse(http.StatusConflict, "%s '%s' already exists: choose another id", k.noun, id)
}

func (k *collection[T, In]) put(c *call, id string) (reply, error) {
	in, err := k.readInput(c)
	if err != nil {
		return reply{}, err
	}
	// An object made with kubectl may have no prefix. Otherwise the id means what a POST would have made of it.
	if _, err := k.read(c, id); httperr.Refused(err, http.StatusNotFound) {
		id = withPrefix(k.prefix, id)
	} else if err != nil {
		return reply{}, err
	}
	for c.ctx.Err() == nil { // each round lost a race with a create or a delete
		if _, err := k.read(c, id); httperr.Refused(err, http.StatusNotFound) {
			if c.conditional() {
				return reply{}, cmp.Or(k.authorise(c, "update", id), k.errChanged(id))
			}
			if obj, err := k.create(c, id, in, link.Fingerprint(rand.Text())); !httperr.Refused(err, http.StatusConflict) {
				return k.reply(c, http.StatusCreated, obj, creator, err)
			}
		}
		c.entry = nil
		if obj, err := k.update(c, id, func(obj T) error { return k.replace(c, in, obj) }); !httperr.Refused(err, http.StatusNotFound) {
			return k.reply(c, http.StatusOK, obj, updater, k.confirmed(c, obj, err))
		}
	}
	return reply{}, c.ctx.Err()
}

func (k *collection[T, In]) patch(c *call, id string) (reply, error) {
	b, err := c.readBody(mergePatchType)
	if err == nil {
		err = cmp.Or(b.refuse("id", "tenant"), decode(b.data, new(In), kjson.DisallowUnknownFields))
	}
	if err != nil {
		return reply{}, err
	}
	obj, err := k.update(c, id, func(obj T) error {
		in, err := mergePatch(k.input(obj), b.data)
		if err != nil {
			return err
		}
		return k.write(c, in, obj)
	})
	return k.reply(c, http.StatusOK, obj, updater, err)
}
