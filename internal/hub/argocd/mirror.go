package argocd

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// maxIdentity bounds each id in a state, all of which go into the index.
const maxIdentity = 128

// mirrorKey says where a mirror goes. The agent chooses nothing but the name.
func (o *Offer) mirrorKey(kind argo.Kind, name string) argo.Key {
	if kind == argo.Project {
		return argo.Key{Kind: kind, Namespace: o.exchange.namespace, Name: o.from.to.name + "-" + name}
	}
	return argo.Key{Kind: kind, Namespace: o.from.to.name, Name: name}
}

// mirror stores one state of an autonomous cluster.
func (o *Offer) mirror(ctx context.Context, source argo.Key, state link.ArgoState) error {
	store, key := o.exchange.store, o.mirrorKey(source.Kind, source.Name)
	scope := link.Scope{NamespaceUID: state.Scope.NamespaceUID, CRDUID: state.Scope.CRDUID}
	if !store.Serves(key.Kind) {
		return fmt.Errorf("the hub lacks CustomResourceDefinition %s: install Argo CD's CRDs there", key.Kind.CRD())
	}
	if max(len(state.UID), len(state.Identity), len(scope.NamespaceUID), len(scope.CRDUID)) > maxIdentity {
		return fmt.Errorf("an id is longer than %d bytes: shorten the annotation %s", maxIdentity, argo.SourceUIDKey)
	}
	obj, err := store.Get(ctx, key)
	if err != nil {
		return err
	}
	was, err := argo.StampOf(obj)
	own := was != nil && was.Cluster == o.from.to.name
	stamp := argo.Stamp{
		Source: state.Source, UID: state.UID, Identity: cmp.Or(state.Identity, string(state.UID)),
		Digest: state.Content.Digest, Scope: scope, Cluster: o.from.to.name,
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s on the hub: %w", key, err)
	case state.Gone && own && was.UID == state.UID:
		return store.DeleteAlone(ctx, obj)
	case state.Gone:
		return nil
	case obj != nil && !own && !o.mayTakeOver(obj, was, stamp.Identity):
		return fmt.Errorf("%s exists on the hub and is not this cluster's mirror: rename one of the two", key)
	case obj != nil && argo.Terminating(obj):
		return cmp.Or(o.exchange.release(ctx, obj), fmt.Errorf("%s is being deleted on the hub, and is made again once it is gone", key))
	case obj == nil && len(o.index.Entries) >= link.MaxArgoObjects:
		return fmt.Errorf("this cluster has %d mirrors, which is the limit: remove some", link.MaxArgoObjects)
	case own && was.UID == stamp.UID && was.Digest == stamp.Digest && was.Rendered == argo.ContentOf(obj).Digest():
		next := argo.Editable(obj)
		stamp.Rendered = was.Rendered
		stamp.PutOn(next)
		return o.settle(ctx, obj, next, state)
	case state.Content.Data == nil:
		return errNeed
	}

	content, err := argo.DecodeContent(state.Content)
	if err == nil {
		err = o.rename(source, content)
	}
	if err != nil {
		return err
	}
	next := key.New()
	switch {
	// In another scope the cluster was rebuilt or restored, and nobody replaced anything.
	case own && was.Identity != stamp.Identity && was.Scope == scope && !content.Upserts():
		if err := store.DeleteAlone(ctx, obj); err != nil {
			return fmt.Errorf("delete the previous %s on the hub before creating its replacement: %w", key, err)
		}
		obj = nil
	case obj != nil:
		next = argo.Editable(obj)
	}
	// Each side's skip-reconcile is addressed to its own controller.
	skip := argo.Annotation(next, argo.SkipReconcileKey)
	content.PutInto(next)
	argo.Annotate(next, argo.SkipReconcileKey, skip)
	stamp.Rendered = argo.ContentOf(next).Digest()
	stamp.PutOn(next)
	return o.settle(ctx, obj, next, state)
}

// mayTakeOver reports whether an object has no stamp, and is argocd-agent's mirror of that very source on this cluster.
func (o *Offer) mayTakeOver(obj *argo.Object, stamp *argo.Stamp, identity string) bool {
	if stamp != nil || argo.Annotation(obj, argo.SourceUIDKey) != identity || argo.Ignored(obj) {
		return false
	}
	if argo.KeyOf(obj).Kind == argo.Project {
		namespaces := argo.Field[[]any](obj.Object, "spec", "sourceNamespaces")
		return len(namespaces) == 1 && namespaces[0] == o.from.to.name
	}
	return argo.Field[string](obj.Object, "spec", "destination", "name") == o.from.to.name
}

// rename turns a cluster's content into its mirror's.
func (o *Offer) rename(source argo.Key, content *argo.Content) error {
	content.Labels, content.Finalizers = labels.Merge(content.Labels, labels.Set{argo.MirrorLabel: o.from.to.name}), nil
	if source.Kind == argo.Project {
		renameProject(content.Body, o.from.to.name, source.Name)
		return nil
	}
	// Cluster a with project b-c, and cluster a-b with project c, both ask for a-b-c.
	key := o.mirrorKey(argo.Project, argo.ProjectOf(content.Body))
	if project := o.exchange.store.Cached(key); project != nil {
		stamp, _ := argo.StampOf(project)
		own := stamp != nil && stamp.Cluster == o.from.to.name
		if !own && !o.mayTakeOver(project, stamp, cmp.Or(argo.Annotation(project, argo.SourceUIDKey), "none")) {
			return fmt.Errorf("its project would be %s on the hub, which is not this cluster's mirror: rename the project", key)
		}
	}
	content.Body["project"] = key.Name
	content.AimAt(o.from.to.name)
	return nil
}

func renameProject(spec map[string]any, cluster, name string) {
	spec["sourceNamespaces"] = []any{cluster}
	for _, destination := range argo.Maps(spec, "destinations") {
		destination["name"], destination["server"] = cluster, "*"
	}
	renameWindows(spec, cluster)
	rewrite(spec, "roles", func(role map[string]any) (map[string]any, bool) {
		rewrite(role, "policies", func(line string) (string, bool) { return renamePolicy(line, cluster, name) })
		rewrite(role, "groups", func(group string) (string, bool) { return group, groupName.MatchString(group) })
		return role, roleName.MatchString(argo.Field[string](role, "name"))
	})
}

// Argo CD pastes these names into lines of policy, and only its own API checks them.
var (
	roleName  = regexp.MustCompile(`^[-\w]+$`)
	groupName = regexp.MustCompile(`^([^,"\r\n]+|"[^"\r\n]+")$`)
)

// rewrite replaces each item of a list, and drops those that are refused or of another type.
func rewrite[T any](fields map[string]any, list string, change func(T) (T, bool)) {
	var kept []any
	for _, item := range argo.Field[[]any](fields, list) {
		if typed, ok := item.(T); ok {
			if typed, ok = change(typed); ok {
				kept = append(kept, typed)
			}
		}
	}
	if delete(fields, list); kept != nil {
		fields[list] = kept
	}
}

// renamePolicy rewrites "p, proj:NAME:ROLE, RESOURCE, ACTION, NAME/OBJECT, EFFECT". It refuses any other line, which
// could grant something outside the cluster's own project.
func renamePolicy(line, cluster, name string) (string, bool) {
	parts := strings.Split(line, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) != 6 || parts[0] != "p" || strings.ContainsAny(line, "\r\n\"") {
		return "", false
	}
	role, ownRole := strings.CutPrefix(parts[1], "proj:"+name+":")
	object, ownObject := strings.CutPrefix(parts[4], name+"/")
	switch parts[2] {
	case "applications", "applicationsets", "logs", "exec":
		object = cluster + "/" + object[strings.LastIndex(object, "/")+1:]
	case "repositories", "clusters":
	default: // a glob would reach Applications outside the cluster's namespace
		return "", false
	}
	parts[1], parts[4] = "proj:"+cluster+"-"+name+":"+role, cluster+"-"+name+"/"+object
	return strings.Join(parts, ", "), ownRole && ownObject
}
