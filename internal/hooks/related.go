package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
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
	inNamespace := r.namespace == "" || r.namespace == obj.GetNamespace()
	named := len(r.names) == 0 || slices.Contains(r.names, obj.GetName())
	return inNamespace && named && matches(r.selector, obj.GetLabels)
}

func (r relatedRule) selectsNamespace(namespace *store.Object) bool {
	return namespace != nil && r.namespaceSelector.Matches(labels.Set(namespace.GetLabels()))
}

// concerns reports whether a change of obj may change what the rule selects.
func (r relatedRule) concerns(resource store.Resource, obj *store.Object) bool {
	if obj != nil && resource == r.in.Resource && r.matchesItself(obj) {
		return true
	}
	return r.namespaces != nil && resource == r.namespaces.Resource && r.selectsNamespace(obj)
}

func (r relatedRule) objects() []*store.Object {
	var candidates []*store.Object
	if r.namespace != "" {
		candidates = r.in.Tagged(namespaceTag(r.namespace))
	} else {
		candidates = r.in.List()
	}
	return slices.DeleteFunc(candidates, func(obj *store.Object) bool {
		if !r.matchesItself(obj) {
			return true
		}
		return r.namespaces != nil && !r.selectsNamespace(r.namespaces.Get(store.Key{Name: obj.GetNamespace()}))
	})
}

// customizer finds the objects that a customize hook relates to one parent.
type customizer struct {
	hook               *webhook.Hook
	controller, parent *store.Object
	memory             *memory
	open               func(mc.Rule) (*store.Store, error)
}

func (c customizer) gather(ctx context.Context) (related []relatedObjects, _ error) {
	m := c.memory
	if m.history.rulesGeneration != c.parent.GetGeneration() || time.Now().After(m.history.rulesExpire) {
		rules, err := c.customize(ctx)
		if err != nil {
			return nil, err
		}
		// Listeners see the rules before the objects are read, so no change falls in between.
		m.rules.Store(&rules)
		m.history.rulesGeneration, m.history.rulesExpire = c.parent.GetGeneration(), time.Now().Add(rulesLife)
	}
	for _, rule := range *m.rules.Load() {
		related = append(related, relatedObjects{rule.in.Resource, rule.objects()})
	}
	return related, nil
}

func (c customizer) customize(ctx context.Context) ([]relatedRule, error) {
	request := protocol.CustomizeRequest{Controller: c.controller.Object, Parent: c.parent.Object}
	body, err := c.memory.history.etags.post(ctx, c.hook, "", request)
	if err != nil {
		return nil, err
	}
	given, err := protocol.ParseCustomize(body, c.hook.Strict)
	if err != nil {
		return nil, refused(c.hook, err)
	}
	rules := make([]relatedRule, len(given))
	for i, rule := range given {
		if rules[i], err = c.compileRule(rule); err != nil {
			return nil, refused(c.hook, fmt.Errorf("relatedResources[%d]: %w", i, err))
		}
	}
	return rules, nil
}

func (c customizer) compileRule(given protocol.RelatedRule) (r relatedRule, err error) {
	r.namespace, r.names = given.Namespace, given.Names
	if home := c.parent.GetNamespace(); home != "" && c.hook.Version == mc.HookV1 {
		elsewhere := r.namespace != "" && r.namespace != home
		if given.NamespaceSelector != nil || elsewhere {
			return r, errors.New("it looks beyond the parent's namespace: set version: v2 on the customize and sync hooks")
		}
		r.namespace = home
	}
	if r.selector, err = selectorOf(given.LabelSelector); err != nil {
		return r, fmt.Errorf("labelSelector: %w", err)
	}
	if r.in, err = c.open(given.Rule); err != nil {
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
	r.namespaces, err = c.open(mc.Rule{APIVersion: "v1", Resource: "namespaces"})
	return r, err
}
