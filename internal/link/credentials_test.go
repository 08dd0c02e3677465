package link

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOnlyAFreshTokenOfTheEnrolledAgentPasses(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	_, otherKey, _ := ed25519.GenerateKey(nil)
	enrolled := Credentials{Cluster: "c-a", KubeSystemUID: "uid", Key: key}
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
		token, err := c.signer.Sign(time.Now().Add(c.clock))
		if err == nil {
			_, err = VerifyToken(token, new(enrolled.Identity()))
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}
