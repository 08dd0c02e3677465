package registry

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/serve"
)

const (
	// requestAnnotation holds fingerprints of the key and body of the create, by which a repeat recognises its object.
	requestAnnotation = "fairlead.io/create-request"
	maxKeyLength      = 255
	maxIDAttempts     = 8
)

// collection is the REST verbs for one kind. T is the Kubernetes object, and In the fields that callers write.
type collection[T client.Object, In any] struct {
	noun, prefix string
	empty        func() T
	idOf         func(In) string
	// input reads the writable fields from an object, and store writes them into one.
	input func(T) In
	store func(In, T) error
	// complete checks a POST or PUT body, and fills in from current what a PUT keeps.
	complete func(given, current In) (In, error)
	// admit, if set, checks a change against rights and other objects.
	admit func(c *call, before, after In) error
	// output gives the reply. The caller's standing decides whether it may hold an install URL.
	output func(*call, T, standing) (any, error)
}

// standing is how a caller came to see an object.
type standing int

const (
	reader standing = iota
	creator
	updater
)

func (k collection[T, In]) right(verb, id string) right {
	return right{verb: verb, resource: k.noun + "s", name: id}
}

func (k collection[T, In]) named(id string) T {
	obj := k.empty()
	obj.SetName(id)
	return obj
}

// missing turns the absence of an object into a 404.
func (k collection[T, In]) missing(id string, err error) error {
	if errors.Is(err, guard.ErrGone) {
		return serve.Refuse(http.StatusNotFound, "%s '%.100s' not found", k.noun, id)
	}
	return err
}

// read is a live read, with no check of rights.
func (k collection[T, In]) read(c *call, id string) (T, error) {
	obj := k.named(id)
	if checkID(id) != nil {
		return obj, k.missing(id, guard.ErrGone)
	}
	return obj, k.missing(id, c.Kube.Refresh(c.ctx, obj))
}

// readFor reads an object for a caller who has the verb on it.
func (k collection[T, In]) readFor(c *call, verb, id string) (obj T, err error) {
	if err := c.require(k.right(verb, id)); err != nil {
		return obj, err
	}
	return k.read(c, id)
}

// update changes an object in one write, for a caller who may. The change is run again after a lost race.
func (k collection[T, In]) update(c *call, id string, change func(T) error) (T, error) {
	obj := k.named(id)
	if err := c.require(k.right("update", id)); err != nil {
		return obj, err
	}
	if checkID(id) != nil {
		return obj, k.missing(id, guard.ErrGone)
	}
	c.writing.LockKey(id)
	defer func() { _ = c.writing.UnlockKey(id) }()
	return obj, k.missing(id, c.Kube.Mutate(c.ctx, obj, func() error { return change(obj) }))
}

func (k collection[T, In]) write(c *call, in In, obj T) error {
	if k.admit != nil {
		if err := k.admit(c, k.input(obj), in); err != nil {
			return err
		}
	}
	return k.store(in, obj)
}

// replace is write for a whole body.
func (k collection[T, In]) replace(c *call, given In, obj T) error {
	in, err := k.complete(given, k.input(obj))
	if err != nil {
		return err
	}
	return k.write(c, in, obj)
}

func (k collection[T, In]) reply(c *call, code int, obj T, as standing, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	out, err := k.output(c, obj, as)
	return reply{code, out}, err
}

func (k collection[T, In]) readInput(c *call) (in In, err error) {
	b, err := c.readBody(jsonType)
	if err == nil {
		err = cmp.Or(decode(b.data, &in), b.refuseNulls("facts", "labels", "annotations"))
	}
	return in, err
}

func (k collection[T, In]) get(c *call, id string) (reply, error) {
	obj, err := k.readFor(c, "get", id)
	return k.reply(c, http.StatusOK, obj, reader, err)
}

func (k collection[T, In]) post(c *call, key string) (reply, error) {
	if len(key) > maxKeyLength {
		return reply{}, serve.Refuse(http.StatusBadRequest, "the Idempotency-Key is longer than the limit of %d characters", maxKeyLength)
	}
	in, err := k.readInput(c)
	if err != nil {
		return reply{}, err
	}
	// Without a key from the caller, one of our own still settles a reply lost between the hub and Kubernetes.
	request := link.Fingerprint(c.user.GetName(), cmp.Or(key, rand.Text()))
	for attempt := 0; ; attempt++ {
		id := cmp.Or(k.idOf(in), generateID(k.prefix, request, attempt))
		obj, err := k.create(c, withPrefix(k.prefix, id), in, request)
		if !serve.Refused(err, http.StatusConflict) || k.idOf(in) != "" || attempt == maxIDAttempts {
			return k.reply(c, http.StatusCreated, obj, creator, err)
		}
	}
}

// create is one write. An object that the same request made earlier counts as made now.
func (k collection[T, In]) create(c *call, id string, in In, request string) (T, error) {
	obj, stamp := k.named(id), request+"."+link.Fingerprint(in)
	obj.SetAnnotations(map[string]string{requestAnnotation: stamp})
	if err := cmp.Or(c.require(k.right("create", "")), checkID(id)); err != nil {
		return obj, err
	}
	if err := k.replace(c, in, obj); err != nil {
		return obj, err
	}
	err := guard.Ensure(c.ctx, c.Kube, obj, func(existing T) bool { return existing.GetAnnotations()[requestAnnotation] == stamp })
	switch {
	case !errors.Is(err, guard.ErrExists):
		return obj, err
	case strings.HasPrefix(obj.GetAnnotations()[requestAnnotation], request+"."):
		return obj, serve.Refuse(http.StatusUnprocessableEntity, "this Idempotency-Key made %s '%s' from another body: use a new key", k.noun, id)
	}
	return obj, serve.Refuse(http.StatusConflict, "%s '%s' already exists: choose another id", k.noun, id)
}

func (k collection[T, In]) put(c *call, id string) (reply, error) {
	in, err := k.readInput(c)
	if err != nil {
		return reply{}, err
	}
	// An object made with kubectl may have no prefix. Otherwise the id means what a POST would have made of it.
	if _, err := k.read(c, id); serve.Refused(err, http.StatusNotFound) {
		id = withPrefix(k.prefix, id)
	} else if err != nil {
		return reply{}, err
	}
	for c.ctx.Err() == nil { // each round lost a race with a create or a delete
		if _, err := k.read(c, id); serve.Refused(err, http.StatusNotFound) {
			if obj, err := k.create(c, id, in, link.Fingerprint(rand.Text())); !serve.Refused(err, http.StatusConflict) {
				return k.reply(c, http.StatusCreated, obj, creator, err)
			}
		}
		if obj, err := k.update(c, id, func(obj T) error { return k.replace(c, in, obj) }); !serve.Refused(err, http.StatusNotFound) {
			return k.reply(c, http.StatusOK, obj, updater, err)
		}
	}
	return reply{}, c.ctx.Err()
}

func (k collection[T, In]) patch(c *call, id string) (reply, error) {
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

func mergePatch[In any](current In, patch []byte) (patched In, err error) {
	data, err := json.Marshal(current)
	if err != nil {
		return patched, err
	}
	err = decode(merge(data, patch), &patched)
	return patched, err
}

// merge is RFC 7396, for valid JSON. The usual library also strips nulls inside arrays, which the RFC leaves alone.
func merge(target, patch json.RawMessage) json.RawMessage {
	var changes, fields map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) != nil {
		return patch
	}
	if json.Unmarshal(target, &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{}
	}
	for name, change := range changes {
		if string(change) == "null" {
			delete(fields, name)
		} else {
			fields[name] = merge(fields[name], change)
		}
	}
	merged, _ := json.Marshal(fields) // each part is valid
	return merged
}

// remove deletes the object that has the id now, and returns it as it was.
func (k collection[T, In]) remove(c *call, id string) (T, error) {
	obj, err := k.readFor(c, "delete", id)
	if err != nil {
		return obj, err
	}
	return obj, c.Kube.Delete(c.ctx, obj)
}

// shownAnnotations leaves out the one that is ours.
func shownAnnotations(obj client.Object) map[string]string {
	annotations := maps.Clone(obj.GetAnnotations())
	delete(annotations, requestAnnotation)
	return annotations
}

func storeMetadata(obj client.Object, labels, given map[string]string) {
	annotations := map[string]string{}
	maps.Copy(annotations, given)
	delete(annotations, requestAnnotation)
	if stamp, ok := obj.GetAnnotations()[requestAnnotation]; ok {
		annotations[requestAnnotation] = stamp
	}
	obj.SetAnnotations(annotations)
	obj.SetLabels(labels)
}
