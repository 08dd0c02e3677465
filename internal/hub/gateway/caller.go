package gateway

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"k8s.io/utils/lru"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// Caller is who a request claims to come from. Trust it only after Verify.
type Caller struct {
	Cluster string
	token   string
	// proofs has each cluster's last good token, so that a signature is checked once and not at every request.
	proofs *lru.Cache
}

// proof says that a token is good for an agent until some time.
type proof struct {
	digest [sha256.Size]byte
	until  time.Time
}

func callerOf(r *http.Request, proofs *lru.Cache) (Caller, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	// Parsing the whole token would cost more than the rest of a poll.
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Subject string `json:"sub"`
	}
	if payload, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(payload, &claims) != nil {
		return Caller{}, httperr.Refuse(http.StatusUnauthorized, "this route needs an agent's token")
	}
	return Caller{Cluster: claims.Subject, token: token, proofs: proofs}, nil
}

// Verify checks that the caller is the given agent, which may be nil.
func (c Caller) Verify(agent *v1alpha1.AgentIdentity) error {
	if agent == nil {
		return link.ErrNotEnrolled
	}
	digest := sha256.Sum256([]byte(agent.PublicKey + "\n" + agent.KubeSystemUID + "\n" + c.token))
	if known, ok := c.proofs.Get(c.Cluster); ok && known.(proof).digest == digest && time.Now().Before(known.(proof).until) {
		return nil
	}
	until, err := link.VerifyToken(c.token, agent)
	if err == nil {
		c.proofs.Add(c.Cluster, proof{digest, until})
	}
	return err
}
