package claim

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

func TestKeys(t *testing.T) {
	widget := map[string]any{
		"kind": "Widget",
		"spec": map[string]any{"db": "Orders", "size": int64(1), "long": strings.Repeat("x", 1025), "list": make([]any, 2000)},
	}
	secret := map[string]any{"kind": "Secret", "metadata": map[string]any{"name": "s"}, "data": map[string]any{"password": "hunter2"}}
	for _, c := range []struct {
		expression string
		parent     map[string]any
		want       string
	}{
		{`'db/' + parent.spec.db.lowerAscii()`, widget, "db/orders"},
		{`parent.spec.?region.orValue('eu')`, widget, "eu"},
		{`parent.spec.region`, widget, "no such key: region"},
		{`parent.spec.size`, widget, "it gives int, not a string"},
		{`''`, widget, "it gives an empty string"},
		{`parent.spec.long`, widget, "at most 1024 bytes"},
		{`string(parent.spec.list.all(a, parent.spec.list.all(b, a == b)))`, widget, "cost limit exceeded"},
		{`'` + strings.Repeat("x", 5000) + `'`, widget, "longer than 4096 bytes"},
		{`parent.metadata.name + '!'`, secret, "s!"},
		{`parent.data.password`, secret, "no such key: data"},
	} {
		policy, err := ParsePolicy(map[string]string{v1alpha1.AnnotationClaim: c.expression})
		var key string
		if err == nil {
			key, err = policy.Key(&store.Object{Object: c.parent})
		}
		if key != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.80s: got %q, %v; want %q", c.expression, key, err, c.want)
		}
	}
}

func TestOnlyAWholeReceiptForThisVeryNameCounts(t *testing.T) {
	parent := &store.Object{}
	parent.SetName("a")
	rapid.Check(t, func(t *rapid.T) {
		version, name := rapid.IntRange(0, 2).Draw(t, "version"), rapid.SampledFrom([]string{"a", "b", "x/a"}).Draw(t, "name")
		id := strings.Repeat("i", rapid.IntRange(60, 68).Draw(t, "id length"))
		text := fmt.Sprintf(`{"v": %d, "parent": %q, "uid": "u", "claim": "c", "id": %q}`, version, name, id)
		cut := rapid.IntRange(0, 2).Draw(t, "cut")
		valid := version == 1 && name == "a" && len(id) <= maxIDBytes && cut == 0
		if got := parseReceipt(parent, text[:len(text)-cut]); (got != receipt{}) != valid {
			t.Fatalf("%s gave %+v", text[:len(text)-cut], got)
		}
	})
}
