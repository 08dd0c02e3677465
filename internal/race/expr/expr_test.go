package expr_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/race/expr"
)

func newEnv(t *testing.T) *expr.Env {
	env, err := expr.NewEnv()
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func TestEscapedTextAndValuesComeOutUnchanged(t *testing.T) {
	env := newEnv(t)
	text := rapid.StringOf(rapid.RuneFrom([]rune("${}a '\n")))
	rapid.Check(t, func(t *rapid.T) {
		before, value := text.Draw(t, "before"), text.Draw(t, "value")
		got, err := env.Expand(strings.ReplaceAll(before, "${", "$${")+" ${TMP}", expr.Scope{Vars: map[string]any{"TMP": value}})
		if want := before + " " + value; err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestConditionsSeeObjectsByCluster(t *testing.T) {
	env := newEnv(t)
	scope := expr.Scope{Objects: func(cluster, _ string) ([]map[string]any, error) {
		if cluster != "edge" {
			return nil, nil
		}
		return []map[string]any{
			{"metadata": map[string]any{"namespace": "ns", "name": "x"}, "json": `{"n": 1}`},
			{"metadata": map[string]any{"namespace": "default", "name": "y"}},
		}, nil
	}}
	for _, source := range []string{
		"objects('things') == [] && object('things', 'ns/x') == null",
		"present('edge', 'things', 'ns/x') && !present('edge', 'things', 'x')",
		"present('edge', 'things', 'default/y') && present('edge', 'things', 'y')",
		"fromJSON(object('edge', 'things', 'ns/x').json).n + 1 == 2",
		"object('edge', 'things', 'ns/x').?status.?ready.orValue(true)",
	} {
		if holds, err := env.Holds(source, scope); !holds || err != nil {
			t.Errorf("%s: %t, %v", source, holds, err)
		}
	}
}

func TestARunawayExpressionIsStopped(t *testing.T) {
	_, err := newEnv(t).Holds("lists.range(100000).all(a, lists.range(100000).size() > 0)", expr.Scope{})
	if err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("got %v", err)
	}
}
