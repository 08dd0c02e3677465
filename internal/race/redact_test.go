package race

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
)

func TestSecretDataIsHiddenInEveryFormThatItWasStoredIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z0-9]{6,600}`).Draw(t, "secret")
		stored := rapid.SampledFrom([]string{secret, "-----BEGIN\n" + secret + "\n", `{"keys": ["` + secret + `"]}`}).Draw(t, "stored")
		encoded := base64.StdEncoding.EncodeToString([]byte(stored))
		var r redactor
		r.addFrom(&cluster.Object{Object: map[string]any{"kind": "Secret", "data": map[string]any{"key": encoded}}})
		prefix := strings.Repeat(".", rapid.IntRange(0, maxDetailRunes-len(hidden)).Draw(t, "offset"))
		for _, form := range []string{secret, encoded} {
			if got := r.lines([]string{prefix + form}); got[0] != prefix+hidden {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func TestSecretDataIsHiddenWhenQuoted(t *testing.T) {
	const password = `hun"ter\2`
	var r redactor
	r.add(password)
	if got := r.redact(strconv.Quote(password)); got != `"[hidden]"` {
		t.Errorf("got %s", got)
	}
}

func TestTokensAreHiddenByTheirShapeAndNamesAreNot(t *testing.T) {
	var r redactor
	r.add("c-edge-1")
	r.reveal(cluster.Key{Name: "c-edge-1"})
	got := r.redact("c-edge-1: GET /install?token=abcdefgh12&x=1 with Bearer abcdefgh12 as eyJhb.eyJzd.c2ln")
	if want := "c-edge-1: GET /install?token=[hidden]&x=1 with Bearer [hidden] as [hidden]"; got != want {
		t.Errorf("got %s", got)
	}
}
