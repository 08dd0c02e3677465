package link

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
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

// A token passes only with the signature of the enrolled key. Even with that, its claims must be fresh and this cluster's.
func FuzzVerifyToken(f *testing.F) {
	agent := Credentials{Cluster: "c-a", KubeSystemUID: "uid", Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	// This is a minute into synctest's clock, which keeps the seeds fresh.
	const header, claims = `{"alg":"EdDSA"}`, `{"iss":"uid","aud":["fairlead-link"],"exp":946684860}`
	f.Add(header, claims, []byte("forged"))
	f.Add(`{"alg":"none"}`, claims, []byte{})
	f.Add(`{"alg":"HS256"}`, claims, make([]byte, 32))
	f.Add(header, `{"iss":"uid","aud":"fairlead-link","exp":1e30,"nbf":null}`, make([]byte, ed25519.SignatureSize))
	f.Add(header, `{"iss":"other","aud":"fairlead-link","exp":946684860}`, []byte{})
	f.Add(header, `null`, []byte{})
	encode := base64.RawURLEncoding.EncodeToString
	f.Fuzz(func(t *testing.T, gotHeader, gotClaims string, forged []byte) {
		synctest.Test(t, func(t *testing.T) {
			body := encode([]byte(gotHeader)) + "." + encode([]byte(gotClaims))
			signature := ed25519.Sign(agent.Key, []byte(body))
			for _, token := range []string{string(forged), body + "." + encode(forged)} {
				if _, err := VerifyToken(token, new(agent.Identity())); err == nil && !bytes.Equal(forged, signature) {
					t.Fatalf("%q passed", token)
				}
			}
			until, err := VerifyToken(body+"."+encode(signature), new(agent.Identity()))
			if err != nil {
				if gotHeader == header && gotClaims == claims {
					t.Fatalf("a good token was refused: %v", err)
				}
				return
			}
			var said struct{ Iss string }
			_ = json.Unmarshal([]byte(gotClaims), &said)
			if left := time.Until(until); said.Iss != agent.KubeSystemUID || left < 0 || left > tokenLife+2*clockSkew {
				t.Fatalf("%s passed until %s", gotClaims, until)
			}
		})
	})
}
