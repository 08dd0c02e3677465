package apply

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

func TestAnOutlineMergesAsTheWholeAnswerDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) object { return object{"spec": values(3).Draw(t, label)} }
		live, last, desired := draw("live"), draw("last"), draw("desired")
		stored, err := unpack(pack(lastAnswer{Fields: outline(last, false).(object)}))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := mergeMaps(live, stored.Fields, desired), mergeMaps(live, last, desired); !same(got, want) {
			t.Fatalf("the outline gives %v, and the whole answer %v", got, want)
		}
	})
}

func TestADamagedOutlineClaimsNoField(t *testing.T) {
	sound := pack(lastAnswer{Fields: object{"data": object{"key": nil}}, Digest: "1"})
	huge := pack(lastAnswer{Fields: object{"data": strings.Repeat("a", maxOutlineBytes)}})
	for _, text := range []string{"", "not base64", "bm90IGd6aXA=", sound[:len(sound)-8], huge} {
		child := &store.Object{}
		child.SetAnnotations(map[string]string{lastOutline: text})
		if last := recorded(child); last.known || last.Fields["data"] != nil {
			t.Errorf("%.40q reads as %.100v", text, last)
		}
	}
}
