package healthcheck

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// judge evaluates a check on an object of that kind in the core group.
func judge(t *testing.T, spec v1alpha1.HealthCheck, kind, fields string) (Verdict, error) {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: v1, kind: %s, %s}", kind, fields), obj); err != nil {
		t.Fatal(err)
	}
	spec.APIVersion, spec.Kind = "v1", kind
	checks, err := Compile([]v1alpha1.HealthCheck{spec})
	if err != nil {
		t.Fatal(err)
	}
	return checks[obj.GroupVersionKind().GroupKind()].Evaluate(t.Context(), obj)
}

func TestTheFirstTrueExpressionDecides(t *testing.T) {
	spec := v1alpha1.HealthCheck{InProgress: "'p' in status", Failed: "'f' in status", Current: "'c' in status"}
	for status, want := range map[string]Verdict{"[c, f, p]": InProgress, "[c, f]": Failed, "[c]": Current, "[]": Undecided} {
		if got, err := judge(t, spec, "Thing", "status: "+status); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", status, got, err, want)
		}
	}
	if got, err := judge(t, spec, "Thing", "spec: {}"); got != Undecided || err == nil || errors.Is(err, ErrUnusable) {
		t.Errorf("with no status: got %q, %v; want an error that waiting may cure", got, err)
	}
}

func TestTheLanguageHasFluxsExtensions(t *testing.T) {
	for _, source := range []string{
		"status.conditions.filter(c, c.type == 'Ready').all(c, c.observedGeneration == metadata.generation && c.status == 'True')",
		"status.?missing.orValue('none') == 'none' && !has(status.missing)",
		"sets.contains(status.zones, ['a']) && status.zones[0].upperAscii() == 'A'",
		"string(base64.decode(data.key)) == 'yes' && metadata.generation < 2.5",
	} {
		got, err := judge(t, v1alpha1.HealthCheck{Current: source}, "Thing", `metadata: {generation: 2}, data: {key: eWVz},
			status: {zones: [a, b], conditions: [{type: Ready, status: "True", observedGeneration: 2}]}`)
		if got != Current {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
	}
}

func TestMistakesNameTheirField(t *testing.T) {
	check := func(apiVersion, failed string) v1alpha1.HealthCheck {
		return v1alpha1.HealthCheck{APIVersion: apiVersion, Kind: "Thing", Failed: failed, Current: "true"}
	}
	for want, second := range map[string]v1alpha1.HealthCheck{
		"spec.healthChecks[1].failed does not compile: line 1, column 14: Syntax error": check("b.example/v1", "status.phase = 'x'"),
		"spec.healthChecks[1].failed does not compile: there is no function startWith":  check("b.example/v1", "status.phase.startWith('x')"),
		"the function replace is not supported":                                         check("b.example/v1", "kind.replace('', kind) == ''"),
		"limit 4096":                                                                    check("b.example/v1", strings.Repeat("!", 5000)+"true"),
		"spec.healthChecks[1].apiVersion":                                               check("b.example", ""),
		"spec.healthChecks[1].kind: Thing.a.example has a check already":                check("a.example/v2", ""),
	} {
		if _, err := Compile([]v1alpha1.HealthCheck{check("a.example/v1", ""), second}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnusableExpressionsAreStopped(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for source, want := range map[string]string{
		"kind": "it gives a string",
		strings.Repeat(ten+".all(i, ", 9) + "true" + strings.Repeat(")", 9): "cost limit",
		"[kind]" + strings.Repeat(".map(s, s + s)", 26) + ".size() > 0":     "cost limit",
		"[[1]]" + strings.Repeat(".map(l, l + l)", 26) + ".size() > 0":      "cost limit",
	} {
		_, err := judge(t, v1alpha1.HealthCheck{Current: source}, "Thing", "spec: {}")
		if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", source, err, want)
		}
	}
}

func TestAThousandConditionsAreWithinTheLimit(t *testing.T) {
	spec := v1alpha1.HealthCheck{Current: "status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')"}
	conditions := strings.Repeat(`{type: Ready, status: "True"},`, 1000)
	if got, err := judge(t, spec, "Thing", "status: {conditions: ["+conditions+"]}"); got != Current {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestErrorsDoNotQuoteASecret(t *testing.T) {
	spec := v1alpha1.HealthCheck{Current: "data[data.key] == ''"}
	for kind, quoted := range map[string]bool{"ConfigMap": true, "Secret": false} {
		if _, err := judge(t, spec, kind, "data: {key: hunter2}"); err == nil || strings.Contains(err.Error(), "hunter2") != quoted {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestAnyTextCompilesOrNamesItsField(t *testing.T) {
	token := rapid.SampledFrom(strings.Fields("status . ?. a ( ) [ ] { } , : == && ! + 1 'x' has all sets contains size true ' \\ \ufeff"))
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(token, 0, 8).Draw(t, "tokens"), "")
		checks, err := Compile([]v1alpha1.HealthCheck{{APIVersion: "v1", Kind: "Thing", Current: source}})
		if err != nil && !strings.HasPrefix(err.Error(), "spec.healthChecks[0].current does not compile: ") {
			t.Fatalf("%q: %v", source, err)
		}
		for _, check := range checks {
			obj := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"a": true}}}
			if verdict, err := check.Evaluate(t.Context(), obj); err != nil && verdict != Undecided {
				t.Fatalf("%q: %s along with %v", source, verdict, err)
			}
		}
	})
}
