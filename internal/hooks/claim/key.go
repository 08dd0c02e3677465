package claim

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

const (
	maxExpressionBytes = 4096
	maxKeyBytes        = 1024
)

// Policy is a controller's two claim annotations, ready for use.
type Policy struct {
	Mode    v1alpha1.ClaimMode
	program cel.Program
}

// ParsePolicy reads a controller's annotations. It returns nil for a controller that takes no claims.
func ParsePolicy(annotations map[string]string) (*Policy, error) {
	expression, claims := annotations[v1alpha1.AnnotationClaim]
	mode, hasMode := annotations[v1alpha1.AnnotationClaimMode]
	p := &Policy{Mode: v1alpha1.ClaimMode(mode)}
	switch {
	case !claims && hasMode:
		return nil, fmt.Errorf("annotation %s needs %s beside it", v1alpha1.AnnotationClaimMode, v1alpha1.AnnotationClaim)
	case !claims:
		return nil, nil
	case !hasMode:
		p.Mode = v1alpha1.ClaimExclusive
	case p.Mode != v1alpha1.ClaimExclusive && p.Mode != v1alpha1.ClaimShared:
		return nil, fmt.Errorf("annotation %s is %.40q: use exclusive or shared", v1alpha1.AnnotationClaimMode, mode)
	}
	var err error
	if p.program, err = compile(expression); err != nil {
		return nil, fmt.Errorf("annotation %s must be a CEL expression over parent that gives a string: %w", v1alpha1.AnnotationClaim, err)
	}
	return p, nil
}

// compile uses Kubernetes' own CEL environment, and so its libraries and its limit on the cost of one evaluation.
func compile(expression string) (cel.Program, error) {
	if len(expression) > maxExpressionBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxExpressionBytes)
	}
	envs, err := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0), EnvOptions: []cel.EnvOption{cel.Variable("parent", cel.DynType)},
	})
	if err != nil {
		return nil, err
	}
	env := envs.StoredExpressionsEnv()
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	if out := ast.OutputType(); !out.IsExactType(cel.StringType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives %s", out)
	}
	return env.Program(ast)
}

// Key names the outside resource that a parent stands for.
func (p *Policy) Key(parent *store.Object) (string, error) {
	input := parent.Object
	if parent.GetKind() == "Secret" {
		// Keys, and the values in CEL's errors, end up in Events. The annotations may hold a copy of the data.
		visible := &store.Object{Object: map[string]any{"apiVersion": input["apiVersion"], "kind": input["kind"], "type": input["type"]}}
		visible.SetNamespace(parent.GetNamespace())
		visible.SetName(parent.GetName())
		visible.SetLabels(parent.GetLabels())
		input = visible.Object
	}
	value, _, err := p.program.Eval(map[string]any{"parent": input})
	if err != nil {
		return "", err
	}
	switch key, isString := value.Value().(string); {
	case !isString:
		return "", fmt.Errorf("it gives %s, not a string", value.Type().TypeName())
	case key == "":
		return "", errors.New("it gives an empty string")
	case len(key) > maxKeyBytes || !utf8.ValidString(key):
		return "", fmt.Errorf("it must give at most %d bytes of UTF-8", maxKeyBytes)
	default:
		return key, nil
	}
}

// Name is the name of the Claim on a key. That each key has one name is what makes taking it atomic.
func Name(key string) string { return fmt.Sprintf("v1-%.20x", sha256.Sum256([]byte(key))) }
