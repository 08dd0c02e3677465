package healthcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
)

// Limits on one expression.
const (
	maxLength = 4096
	// maxCost is roughly in steps of the interpreter.
	maxCost = 100_000
	// maxTime ends work that the cost does not see, such as comparing large objects again and again.
	maxTime = 2 * time.Second
)

// ErrUnusable marks the errors of evaluation that lie with the expression, and that waiting does not cure.
var ErrUnusable = errors.New("is unusable")

// ErrTooSlow means that an evaluation ran out of time, which a busy machine can cause too.
var ErrTooSlow = errors.New("takes longer than " + maxTime.String())

// unbounded are the functions of which one call can fill the memory, before its cost is known.
var unbounded = []string{"format", "join", "replace"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.ParserExpressionSizeLimit(maxLength), cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Encoders(),
	)
})

// compile checks syntax and the names of functions, but no types: the variables are whatever fields an object has.
func compile(source string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %.300s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, first.Message)
	}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		if err := checkCall(env, node.AsCall()); err != nil {
			return nil, err
		}
	}
	return env.Program(parsed, cel.CostLimit(maxCost), cel.CostTracking(costBySize{}), cel.InterruptCheckFrequency(1))
}

func checkCall(env *cel.Env, call ast.CallExpr) error {
	name := call.FunctionName()
	// The parser takes sets.contains(a, b) for a method of a variable.
	inNamespace := call.IsMemberFunction() && env.HasFunction(call.Target().AsIdent()+"."+name)
	switch {
	case slices.Contains(unbounded, name):
		return fmt.Errorf("the function %s is not supported, since its result has no bound", name)
	case !inNamespace && !env.HasFunction(name):
		return fmt.Errorf("there is no function %s", name)
	}
	return nil
}

func evaluate(ctx context.Context, program cel.Program, fields map[string]any) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	value, _, err := program.ContextEval(ctx, fields)
	var cancelled interpreter.EvalCancelledError
	switch {
	case errors.As(err, &cancelled) && cancelled.Cause == interpreter.CostLimitExceeded:
		return false, fmt.Errorf("%w: it exceeds the cost limit of %d: simplify it", ErrUnusable, maxCost)
	case err != nil && ctx.Err() != nil:
		return false, ErrTooSlow
	case err != nil:
		return false, err
	}
	result, isBool := value.(types.Bool)
	if !isBool {
		return false, fmt.Errorf("%w: it gives a %s, not true or false", ErrUnusable, value.Type().TypeName())
	}
	return bool(result), nil
}

// costBySize charges a call for the sizes of its values. Without types CEL charges 1 for any call, and a string that is
// doubled 40 times would be cheap.
type costBySize struct{}

// CallCost implements interpreter.ActualCostEstimator.
func (costBySize) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	const elementsPerStep = 100
	work := sizeOf(result)
	switch {
	case len(args) == 2 && strings.HasPrefix(function, "sets."):
		work = sizeOf(args[0]) * sizeOf(args[1])
	case function != operators.Add:
		for _, arg := range args {
			work += sizeOf(arg)
		}
	}
	return new(1 + work/elementsPerStep)
}

func sizeOf(value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return uint64(len(value))
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return uint64(size)
	}
	return 0
}
