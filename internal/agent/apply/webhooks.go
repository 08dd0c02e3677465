package apply

import (
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

const (
	// webhookLag is how long an API server may take to put a new web hook in force. Nothing shows when it has.
	webhookLag = time.Second
	// webhookPoll is the pause between two tries at a web hook that does not answer yet.
	webhookPoll = 2 * time.Second
)

// webhook is an admission web hook that a set brings.
type webhook struct {
	name string
	// groups are the API groups that its rules spell out. A wildcard does not count: a web hook for everything may
	// itself need custom resources, such as its Certificate.
	groups []string
	// required means that writes fail while it does not answer.
	required bool
}

func webhooksIn(obj *unstructured.Unstructured) (found []webhook) {
	if obj.GroupVersionKind().Group != admissionv1.GroupName {
		return nil
	}
	// A mutating one has the same fields. The server reports one that is malformed.
	var config admissionv1.ValidatingWebhookConfiguration
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &config)
	for _, given := range config.Webhooks {
		w := webhook{name: given.Name, required: given.FailurePolicy == nil || *given.FailurePolicy == admissionv1.Fail}
		for _, rule := range given.Rules {
			w.groups = append(w.groups, rule.APIGroups...)
		}
		found = append(found, w)
	}
	return found
}

// admission reports whether a web hook of the set is for an API group, and whether one of those must answer.
func (s *Set) admission(group string) (admitted, required bool) {
	for _, w := range s.webhooks {
		if slices.Contains(w.groups, group) {
			admitted, required = true, required || w.required
		}
	}
	return admitted, required
}

// awaitNewWebhook keeps a custom resource from slipping past a web hook that was made a moment ago.
func (p *Pass) awaitNewWebhook(set *Set, id manifest.ID) (Result, bool) {
	made := p.Memory.webhookMade.Load()
	if _, required := set.admission(id.GroupKind.Group); made == nil || !required || stageOf(id.GroupKind) != stageCustom {
		return Result{}, false
	}
	left := webhookLag - time.Since(*made)
	return Result{Reason: ReasonWaiting, Message: fmt.Sprintf("%s waits for its web hook to be in force", id), After: left}, left > 0
}

// awaitOwnWebhook turns a refusal into a wait, if its cause is that a web hook of the set does not answer yet. The
// server tells that only in words.
func (s *Set) awaitOwnWebhook(id manifest.ID, err error) (Result, bool) {
	text := err.Error()
	named := func(w webhook) bool { return strings.Contains(text, fmt.Sprintf("failed calling webhook %q", w.name)) }
	own := slices.ContainsFunc(s.webhooks, named)
	converter := strings.Contains(text, "conversion webhook for") && s.defines(id.GroupKind)
	return Result{
		Reason: ReasonWaiting, Message: fmt.Sprintf("%s waits for its web hook to answer: %s", id, explain(id, err)),
		AwaitsWebhook: true, After: webhookPoll,
	}, own || converter
}
