package gateway

import (
	"crypto/ed25519"
	"testing"
	"time"

	"k8s.io/utils/lru"

	"github.com/fairlead-io/fairlead/internal/link"
)

func TestARememberedTokenCountsOnlyForItsKeyAndItsTime(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	_, nextKey, _ := ed25519.GenerateKey(nil)
	agent := link.Credentials{Cluster: "c-a", KubeSystemUID: "uid", Key: key}
	token, _ := agent.Sign(time.Now())
	caller := Caller{Cluster: "c-a", token: token, proofs: lru.New(1)}
	if err := caller.Verify(new(agent.Identity())); err != nil {
		t.Fatal(err)
	}
	for _, successor := range []link.Credentials{{Cluster: "c-a", KubeSystemUID: "uid", Key: nextKey}, {Cluster: "c-a", KubeSystemUID: "clone", Key: key}} {
		if caller.Verify(new(successor.Identity())) == nil {
			t.Errorf("the token passed for %v", successor.Identity())
		}
	}
	known, _ := caller.proofs.Get("c-a")
	if left := time.Until(known.(proof).until); left > 7*time.Minute { // its life, and the clocks' tolerance
		t.Errorf("the token is remembered for %s, which is longer than it is valid", left)
	}
}
