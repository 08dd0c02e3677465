package link

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/lru"
)

func TestOnlyAFreshTokenOfTheEnrolledAgentPasses(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	_, otherKey, _ := ed25519.GenerateKey(nil)
	enrolled := Credentials{Cluster: "c-a", KubeSystemUID: "uid", Key: key}
	proofs := lru.New(1)
	for name, c := range map[string]struct {
		signer Credentials
		clock  time.Duration
		want   string
	}{
		"the agent":                {enrolled, 0, "<nil>"},
		"a slightly slow clock":    {enrolled, -4 * time.Minute, "<nil>"},
		"an old token":             {enrolled, -10 * time.Minute, "clocks"},
		"a token for much later":   {enrolled, time.Hour, "clocks"},
		"another key":              {Credentials{"c-a", "uid", otherKey}, 0, "not enrolled"},
		"the key on a new cluster": {Credentials{"c-a", "clone", key}, 0, "another cluster"},
	} {
		token, err := c.signer.sign(time.Now().Add(c.clock))
		if err == nil {
			err = Caller{token: token, proofs: proofs}.Verify(new(enrolled.Identity()))
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestARememberedTokenCountsOnlyForItsKeyAndItsTime(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	_, nextKey, _ := ed25519.GenerateKey(nil)
	agent := Credentials{"c-a", "uid", key}
	token, _ := agent.sign(time.Now())
	caller := Caller{Cluster: "c-a", token: token, proofs: lru.New(1)}
	if err := caller.Verify(new(agent.Identity())); err != nil {
		t.Fatal(err)
	}
	for _, successor := range []Credentials{{"c-a", "uid", nextKey}, {"c-a", "clone", key}} {
		if caller.Verify(new(successor.Identity())) == nil {
			t.Errorf("the token passed for %v", successor.Identity())
		}
	}
	known, _ := caller.proofs.Get("c-a")
	if left := time.Until(known.(proof).until); left > tokenLife+clockSkew {
		t.Errorf("the token is remembered for %s, which is longer than it is valid", left)
	}
}
