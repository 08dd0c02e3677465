package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// rulesLife is how long a customize hook's answer is used while the parent's generation stays.
const rulesLife = 20 * time.Minute

// relatedRule is one rule of a customize hook, ready for use.
type relatedRule struct {
	in        *store.Store
	selector  labels.Selector
	namespace string
	names     []string
	// namespaces is nil unless there is a namespaceSelector.
	namespaces        *store.Store
	namespaceSelector labels.Selector
}

type relatedObjects struct {
	resource store.Resource
	objects  []*store.Object
}

// matchesItself leaves out the namespaceSelector.
func (r relatedRule) matchesItself(obj *store.Object) bool {
	return (r.namespace == "" || r.namespace == obj.GetNamespace()) &&
		(len(r.names) == 0 || slices.Contains(r.names, obj.GetName())) &&
		(r.selector.Empty() || r.selector.Matches(labels.Set(obj.GetLabels())))
}

func (r relatedRule) selectsNamespace(namespace *store.Object) bool {
	return namespace != nil && r.namespaceSelector.Matches(labels.Set(namespace.GetLabels()))
}

// concerns reports whether a change of obj may change what the rule selects.
func (r relatedRule) concerns(resource store.Resource, obj *store.Object) bool {
	return obj != nil && (resource == r.in.Resource && r.matchesItself(obj) ||
		r.namespaces != nil && resource == r.namespaces.Resource && r.selectsNamespace(obj))
}

func (r relatedRule) objects() []*store.Object {
	var candidates []*store.Object
	if r.namespace != "" {
		candidates = r.in.Tagged(namespaceTag(r.namespace))
	} else {
		candidates = r.in.List()
	}
	return slices.DeleteFunc(candidates, func(obj *store.Object) bool {
		return !r.matchesItself(obj) || r.namespaces != nil && !r.selectsNamespace(r.namespaces.Get(store.Key{Name: obj.GetNamespace()}))
	})
}

func (p *pass) gatherRelated(ctx context.Context) error {
	if p.customizeHook == nil {
		return nil
	}
	m := p.memory
	if m.history.rulesGeneration != p.parent.GetGeneration() || time.Now().After(m.history.rulesExpire) {
		rules, err := p.customize(ctx)
		if err != nil {
			return err
		}
		// Listeners see the rules before the objects are read, so no change falls in between.
		m.rules.Store(&rules)
		m.history.rulesGeneration, m.history.rulesExpire = p.parent.GetGeneration(), time.Now().Add(rulesLife)
	}
	for _, rule := range *m.rules.Load() {
		p.gathered = append(p.gathered, relatedObjects{rule.in.Resource, rule.objects()})
	}
	return nil
}

func (p *pass) customize(ctx context.Context) ([]relatedRule, error) {
	body, err := p.post(ctx, p.customizeHook, "", protocol.CustomizeRequest{Controller: p.object.Object, Parent: p.parent.Object})
	if err != nil {
		return nil, err
	}
	given, err := protocol.ParseCustomize(body, p.customizeHook.Strict)
	if err != nil {
		return nil, refused(p.customizeHook, err)
	}
	rules := make([]relatedRule, len(given))
	for i, rule := range given {
		if rules[i], err = p.compileRule(rule); err != nil {
			return nil, refused(p.customizeHook, fmt.Errorf("relatedResources[%d]: %w", i, err))
		}
	}
	return rules, nil
}

func (p *pass) compileRule(given protocol.RelatedRule) (r relatedRule, err error) {
	r.namespace, r.names = given.Namespace, given.Names
	if home := p.parent.GetNamespace(); home != "" && p.customizeHook.Version == mc.HookV1 {
		if given.NamespaceSelector != nil || r.namespace != "" && r.namespace != home {
			return r, errors.New("it looks beyond the parent's namespace: set version: v2 on the customize and sync hooks")
		}
		r.namespace = home
	}
	if r.selector, err = selectorOf(given.LabelSelector); err != nil {
		return r, fmt.Errorf("labelSelector: %w", err)
	}
	if r.in, err = p.relatedStore(given.Rule); err != nil {
		return r, err
	}
	if !r.in.Resource.Namespaced {
		r.namespace = ""
	}
	if given.NamespaceSelector == nil {
		return r, nil
	}
	if !r.in.Resource.Namespaced {
		return r, fmt.Errorf("%s are cluster-scoped, so a namespaceSelector cannot apply", given.Resource)
	}
	if r.namespaceSelector, err = selectorOf(given.NamespaceSelector); err != nil {
		return r, fmt.Errorf("namespaceSelector: %w", err)
	}
	r.namespaces, err = p.relatedStore(mc.Rule{APIVersion: "v1", Resource: "namespaces"})
	return r, err
}

// relatedStore watches a resource from its first use until the controller stops.
func (c *controller) relatedStore(rule mc.Rule) (*store.Store, error) {
	open := sync.OnceValues(func() (*store.Store, error) {
		resource, err := c.pool.Resolve(c.life, rule.APIVersion, rule.Resource)
		if err != nil {
			return nil, err
		}
		return c.pool.Open(c.life, resource, c.onRelated(resource))
	})
	shared, _ := c.related.LoadOrStore(rule, &open)
	opened, err := (*shared.(*func() (*store.Store, error)))()
	if err != nil {
		c.related.CompareAndDelete(rule, shared)
	}
	return opened, err
}
