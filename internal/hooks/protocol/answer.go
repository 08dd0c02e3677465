package protocol

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/json"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// Limits of an answer.
const (
	MaxBytes    = 16 << 20
	MaxDepth    = 100
	MaxChildren = 10000
	MaxRules    = 1000
	// MaxStatusBytes is what etcd takes by default for a whole object.
	MaxStatusBytes = 3 << 19

	maxResyncAfter = 365 * 24 * time.Hour
)

// Answer is what a sync or finalize hook of either kind of controller wants.
type Answer struct {
	// Status is nil if the hook gave none.
	Status   JSON
	Children []*store.Object
	// Labels and Annotations are a decorator's. Nil removes a key.
	Labels, Annotations map[string]*string
	// ResyncAfter is zero if the hook asked for no further sync.
	ResyncAfter time.Duration
	Finalized   bool
}

type commonAnswer struct {
	Status             JSON    `json:"status"`
	ResyncAfterSeconds float64 `json:"resyncAfterSeconds"`
	Finalized          bool    `json:"finalized"`
}

// ParseComposite reads a CompositeController's answer.
func ParseComposite(body []byte, strict bool) (*Answer, error) {
	var raw struct {
		commonAnswer
		Children []JSON `json:"children"`
	}
	if err := decode(body, strict, &raw); err != nil {
		return nil, err
	}
	return raw.with("children", raw.Children)
}

// ParseDecorator reads a DecoratorController's answer.
func ParseDecorator(body []byte, strict bool) (*Answer, error) {
	var raw struct {
		commonAnswer
		Attachments []JSON             `json:"attachments"`
		Labels      map[string]*string `json:"labels"`
		Annotations map[string]*string `json:"annotations"`
	}
	if err := decode(body, strict, &raw); err != nil {
		return nil, err
	}
	answer, err := raw.with("attachments", raw.Attachments)
	if err != nil {
		return nil, err
	}
	answer.Labels, answer.Annotations = raw.Labels, raw.Annotations
	return answer, checkKeys(Patch(nil, raw.Labels), Patch(nil, raw.Annotations))
}

// Patch returns values with a decorator's changes made to it.
func Patch(values map[string]string, changes map[string]*string) map[string]string {
	for key, value := range changes {
		switch {
		case value == nil:
			delete(values, key)
		case values == nil:
			values = map[string]string{key: *value}
		default:
			values[key] = *value
		}
	}
	return values
}

func (c commonAnswer) with(key string, children []JSON) (*Answer, error) {
	if len(children) > MaxChildren {
		return nil, fmt.Errorf("%s has %d entries, and the limit is %d", key, len(children), MaxChildren)
	}
	if status, _ := stdjson.Marshal(c.Status); len(status) > MaxStatusBytes { // it came from JSON
		return nil, fmt.Errorf("status has %d bytes, and the limit is %d", len(status), MaxStatusBytes)
	}
	answer := &Answer{Status: c.Status, Finalized: c.Finalized}
	if c.ResyncAfterSeconds > 0 {
		answer.ResyncAfter = max(time.Millisecond, time.Duration(min(c.ResyncAfterSeconds, maxResyncAfter.Seconds())*float64(time.Second)))
	}
	for i, child := range children {
		if err := checkChild(child); err != nil {
			return nil, fmt.Errorf("%s[%d] %w", key, i, err)
		}
		answer.Children = append(answer.Children, &store.Object{Object: child})
	}
	return answer, nil
}

func checkChild(child JSON) error {
	if child == nil {
		return errors.New("is null: leave it out")
	}
	obj := store.Object{Object: child}
	if gv, err := schema.ParseGroupVersion(obj.GetAPIVersion()); err != nil || gv.Version == "" || obj.GetKind() == "" {
		return errors.New("needs an apiVersion and a kind")
	}
	if obj.GetName() == "" {
		return errors.New("needs a metadata.name (generateName is not supported)")
	}
	raw, _, _ := unstructured.NestedFieldNoCopy(child, "metadata")
	var meta metav1.ObjectMeta
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.(JSON), &meta); err != nil {
		return errors.New("has metadata of the wrong shape: labels and annotations map strings to strings")
	}
	if len(rest.IsValidPathSegmentName(meta.Name))+len(rest.IsValidPathSegmentName(meta.Namespace)) > 0 {
		return errors.New("has a name or namespace that is . or .., or holds / or %")
	}
	if err := checkKeys(meta.Labels, meta.Annotations); err != nil {
		return fmt.Errorf("has %w", err)
	}
	if obj.GetAPIVersion() == "v1" && obj.GetKind() == "Secret" {
		return checkSecret(child)
	}
	return nil
}

// checkSecret stands in for the server, which sees these two fields only once they are folded into one.
func checkSecret(secret JSON) error {
	for _, name := range []string{"data", "stringData"} {
		values, valid := secret[name].(JSON)
		for _, value := range values {
			if _, text := value.(string); !text && value != nil {
				valid = false
			}
		}
		if !valid && secret[name] != nil {
			return fmt.Errorf("has %s of the wrong shape: it maps strings to strings, so quote numbers and booleans", name)
		}
	}
	return nil
}

// checkKeys does not repeat the offending value, which could have come from a Secret.
func checkKeys(labels, annotations map[string]string) error {
	problems := append(metavalidation.ValidateLabels(labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(annotations, field.NewPath("annotations"))...)
	if len(problems) > 0 {
		return fmt.Errorf("invalid %s: %s", problems[0].Field, problems[0].Detail)
	}
	return nil
}

// RelatedRule selects related objects.
type RelatedRule struct {
	mc.Rule
	LabelSelector     *metav1.LabelSelector `json:"labelSelector"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	Namespace         string                `json:"namespace"`
	Names             []string              `json:"names"`
}

// ParseCustomize reads a customize hook's answer.
func ParseCustomize(body []byte, strict bool) ([]RelatedRule, error) {
	var raw struct {
		RelatedResources []RelatedRule `json:"relatedResources"`
	}
	if err := decode(body, strict, &raw); err != nil {
		return nil, err
	}
	if len(raw.RelatedResources) > MaxRules {
		return nil, fmt.Errorf("relatedResources has %d entries, and the limit is %d", len(raw.RelatedResources), MaxRules)
	}
	for i, rule := range raw.RelatedResources {
		var problem string
		hasSelector := rule.LabelSelector != nil || rule.NamespaceSelector != nil
		switch {
		case rule.APIVersion == "" || rule.Resource == "":
			problem = "needs an apiVersion and a resource"
		case len(rule.Names) > 0 && hasSelector:
			problem = "has names and a selector: use one of them"
		case rule.Namespace != "" && rule.NamespaceSelector != nil:
			problem = "has a namespace and a namespaceSelector: use one of them"
		default:
			continue
		}
		return nil, fmt.Errorf("relatedResources[%d] %s", i, problem)
	}
	return raw.RelatedResources, nil
}

// decode's errors give positions and keys, never values.
func decode(body []byte, strict bool, into any) error {
	// A bare null would read as an empty answer, and so delete every child.
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return errors.New("it is not a JSON object")
	}
	if depth(body) > MaxDepth {
		return fmt.Errorf("it is nested deeper than %d levels", MaxDepth)
	}
	problems, err := json.UnmarshalStrict(body, into)
	var mistyped *stdjson.UnmarshalTypeError
	if syntax, offset := json.SyntaxErrorOffset(err); syntax {
		return fmt.Errorf("it is not JSON from byte %d on", offset)
	} else if errors.As(err, &mistyped) {
		found, _, _ := strings.Cut(mistyped.Value, " ")
		return fmt.Errorf("%s cannot take this %s", strings.TrimPrefix(mistyped.Field, "commonAnswer."), found)
	} else if err != nil {
		return errors.New("it holds a value of the wrong type")
	}
	for _, problem := range problems {
		// Strictness is about the envelope, not about the objects in it.
		var at json.FieldError
		if strict && errors.As(problem, &at) && !insideObject.MatchString(at.FieldPath()) {
			return fmt.Errorf("%.200s: remove it, or set responseUnMarshallMode: loose", problem.Error())
		}
	}
	return nil
}

var insideObject = regexp.MustCompile(`^(status\.|children\[|attachments\[)`)

// depth is the deepest nesting of brackets outside strings.
func depth(body []byte) (deepest int) {
	level, quoted := 0, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			level++
			deepest = max(deepest, level)
		case c == '}' || c == ']':
			level--
		}
	}
	return deepest
}
