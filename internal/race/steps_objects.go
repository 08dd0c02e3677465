package race

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// script is a step's write to one object, which the fault Recreate does again.
type script func(actor) error

// write makes one write as an administrator, in turn with the programs' writes.
func (a actor) write(t cluster.Type, w cluster.Write, send func(context.Context, dynamic.ResourceInterface) (*cluster.Object, error)) (err error) {
	defer a.busy()()
	a.writing.Lock()
	defer a.writing.Unlock()
	w.Actor = a.name
	a.commit(&w, func(ctx context.Context) metav1.Object {
		var object *cluster.Object
		if object, err = send(ctx, a.site().cluster.Client(t, w.Key.Namespace)); err != nil {
			return nil
		}
		return cmp.Or(object, &cluster.Object{})
	})
	return cmp.Or(context.Cause(a.ctx), err)
}

func (a actor) patchObject(t cluster.Type, key cluster.Key, subresource string, how types.PatchType, patch []byte) error {
	w, options := cluster.Write{Key: key, Verb: "patch", Subresource: subresource}, metav1.PatchOptions{FieldManager: "race-" + a.name}
	if how == types.ApplyPatchType {
		w.Verb, options.Force, options.FieldValidation = "apply", new(true), metav1.FieldValidationStrict
	}
	var path []string
	if subresource != "" {
		path = []string{subresource}
	}
	return a.write(t, w, func(ctx context.Context, client dynamic.ResourceInterface) (*cluster.Object, error) {
		return client.Patch(ctx, key.Name, how, patch, options, path...)
	})
}

func (a actor) deleteObject(t cluster.Type, key cluster.Key) error {
	return a.write(t, cluster.Write{Key: key, Verb: "delete"}, func(ctx context.Context, client dynamic.ResourceInterface) (*cluster.Object, error) {
		return nil, client.Delete(ctx, key.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
}

// persist repeats a write while what it needs may still appear: its CRD, its namespace or its object.
func persist(ctx context.Context, attempt func() error) error {
	return retry(ctx, func() (bool, error) {
		err := attempt()
		return !errors.Is(err, cluster.ErrNotServed) && !apierrors.IsNotFound(err), err
	})
}

func (a actor) key(t cluster.Type, namespace, name string) cluster.Key {
	key := cluster.Key{Cluster: a.cluster, Resource: t.Name(), Name: name}
	if t.Namespaced {
		key.Namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	}
	return key
}

// runScript does a write, and remembers it if it is the main script's apply or follows one.
func (a actor) runScript(key cluster.Key, applies bool, s script) error {
	fresh := a.site().cluster.Get(key) == nil
	if a.name != scenario.ActorScenario {
		return s(a)
	}
	// It is remembered first, since a program may react before the write returns.
	a.mu.Lock()
	before := a.scripts[key]
	if applies && fresh {
		a.scripts[key] = []script{s}
	} else if before != nil {
		a.scripts[key] = append(before, s)
	}
	a.mu.Unlock()
	err := s(a)
	if err != nil {
		a.mu.Lock()
		a.scripts[key] = before
		a.mu.Unlock()
	}
	return err
}

func (a actor) apply(ctx context.Context, apply *scenario.Apply) error {
	objects, err := a.manifests(ctx, apply)
	if err != nil {
		return err
	}
	var crds []string
	for _, content := range objects {
		object := &cluster.Object{Object: content}
		a.secrets.addFrom(object)
		data, err := json.Marshal(content)
		if err == nil {
			err = persist(ctx, func() error {
				t, err := a.site().cluster.FindKind(object.GroupVersionKind())
				if err != nil {
					return err
				}
				key := a.key(t, object.GetNamespace(), object.GetName())
				return a.runScript(key, true, func(a actor) error { return a.patchObject(t, key, "", types.ApplyPatchType, data) })
			})
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			crds = append(crds, object.GetName())
		}
	}
	// What follows can count on the CRDs being served.
	for _, name := range crds {
		if err := persist(ctx, func() error { _, err := a.site().cluster.Find(name); return err }); err != nil {
			return err
		}
	}
	return nil
}

func (a actor) manifests(ctx context.Context, apply *scenario.Apply) (objects []map[string]any, _ error) {
	switch {
	case apply.URL != "":
		reply, err := a.http(ctx, scenario.HTTP{URL: apply.URL, Token: apply.Token})
		if err != nil {
			return nil, err
		}
		return scenario.ParseManifests("the reply", reply.body)
	case apply.Text != "":
		text, err := a.expand(apply.Text)
		if err != nil {
			return nil, err
		}
		return scenario.ParseManifests("the text", []byte(text[0]))
	case !apply.Expand:
		return apply.Objects, nil
	}
	for _, object := range apply.Objects {
		expanded, err := a.expandValue(object)
		if err != nil {
			return nil, err
		}
		objects = append(objects, expanded.(map[string]any))
	}
	return objects, nil
}

// onTarget repeats an action until the target exists.
func (a actor) onTarget(ctx context.Context, target scenario.Target, action func(cluster.Type, cluster.Key) error) error {
	return persist(ctx, func() error {
		t, err := a.site().cluster.Find(target.Resource)
		if err != nil {
			return err
		}
		names, err := a.expand(target.Namespace, target.Name)
		if err != nil {
			return err
		}
		return action(t, a.key(t, names[0], names[1]))
	})
}

func (a actor) patch(ctx context.Context, p *scenario.Patch) error {
	how, body := types.MergePatchType, any(p.Merge)
	if p.JSON != nil {
		how, body = types.JSONPatchType, p.JSON
	}
	body, err := a.expandValue(body)
	if err != nil {
		return err
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return a.onTarget(ctx, p.Target, func(t cluster.Type, key cluster.Key) error {
		return a.runScript(key, false, func(a actor) error { return a.patchObject(t, key, p.Subresource, how, data) })
	})
}

func (a actor) delete(ctx context.Context, d *scenario.Delete) error {
	return a.onTarget(ctx, d.Target, func(t cluster.Type, key cluster.Key) error {
		old := a.site().cluster.Get(key)
		if err := a.deleteObject(t, key); err != nil || old == nil {
			return err
		}
		if now := a.site().cluster.Get(key); d.StripFinalizers && now != nil && now.GetUID() == old.GetUID() {
			if err := a.patchObject(t, key, "", types.MergePatchType, []byte(cluster.DropFinalizers)); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		if d.Wait != nil && !*d.Wait {
			return nil
		}
		return a.awaitGone(ctx, key, old)
	})
}
