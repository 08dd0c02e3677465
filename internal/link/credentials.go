package link

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/utils/lru"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

const (
	audience  = "fairlead-link"
	tokenLife = 2 * time.Minute
	// tokenUse is how long an agent sends one token.
	tokenUse  = 90 * time.Second
	clockSkew = 5 * time.Minute
)

// Credentials let an agent sign its requests. A key serves one enrolment with one hub, so its tokens work nowhere else.
type Credentials struct {
	Cluster       string
	KubeSystemUID string
	Key           ed25519.PrivateKey
}

// Identity is the public half, which the hub records.
func (c Credentials) Identity() v1alpha1.AgentIdentity {
	return v1alpha1.AgentIdentity{
		PublicKey: base64.StdEncoding.EncodeToString(c.Key.Public().(ed25519.PublicKey)), KubeSystemUID: c.KubeSystemUID,
	}
}

func (c Credentials) sign(now time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.RegisteredClaims{
		Subject: c.Cluster, Issuer: c.KubeSystemUID, Audience: jwt.ClaimStrings{audience},
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(tokenLife)),
	}).SignedString(c.Key)
}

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

// ErrNotEnrolled is the one answer for an unknown cluster, a wrong key and a revoked one.
var ErrNotEnrolled = serve.Refuse(http.StatusUnauthorized,
	"this agent is not enrolled: its Cluster was deleted or revoked, or another agent replaced it. Apply a new install URL ('fairlead cluster reissue')")

func callerOf(r *http.Request, proofs *lru.Cache) (Caller, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	// Parsing the whole token would cost more than the rest of a poll.
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Subject string `json:"sub"`
	}
	if payload, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(payload, &claims) != nil {
		return Caller{}, serve.Refuse(http.StatusUnauthorized, "this route needs an agent's token")
	}
	return Caller{Cluster: claims.Subject, token: token, proofs: proofs}, nil
}

// Verify checks that the caller is the given agent, which may be nil.
func (c Caller) Verify(agent *v1alpha1.AgentIdentity) error {
	if agent == nil {
		return ErrNotEnrolled
	}
	digest := sha256.Sum256([]byte(agent.PublicKey + "\n" + agent.KubeSystemUID + "\n" + c.token))
	if known, ok := c.proofs.Get(c.Cluster); ok && known.(proof).digest == digest && time.Now().Before(known.(proof).until) {
		return nil
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(c.token, &claims, func(*jwt.Token) (any, error) {
		key, err := base64.StdEncoding.DecodeString(agent.PublicKey)
		return ed25519.PublicKey(key), err
	}, jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithAudience(audience),
		jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired), err == nil && time.Until(claims.ExpiresAt.Time) > tokenLife+clockSkew:
		return serve.Refuse(http.StatusUnauthorized, "the clocks of agent and hub are more than %s apart: set them right", clockSkew)
	case err != nil:
		return ErrNotEnrolled
	case claims.Issuer != agent.KubeSystemUID:
		return serve.Refuse(http.StatusUnauthorized,
			"this agent's key was enrolled from another cluster (the kube-system UID differs). Apply a new install URL ('fairlead cluster reissue')")
	}
	c.proofs.Add(c.Cluster, proof{digest, claims.ExpiresAt.Add(clockSkew)})
	return nil
}
