package link

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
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

// Sign returns a token that is good for some minutes from now.
func (c Credentials) Sign(now time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.RegisteredClaims{
		Subject: c.Cluster, Issuer: c.KubeSystemUID, Audience: jwt.ClaimStrings{audience},
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(tokenLife)),
	}).SignedString(c.Key)
}

// ErrNotEnrolled is the one answer for an unknown cluster, a wrong key and a revoked one.
var ErrNotEnrolled = httperr.Refuse(http.StatusUnauthorized,
	"this agent is not enrolled: its Cluster was deleted or revoked, or another agent replaced it. "+
		"Apply a new install URL ('fairlead cluster reissue')")

// VerifyToken checks that a token is fresh and the given agent's, and says until when it will be.
func VerifyToken(token string, agent *v1alpha1.AgentIdentity) (until time.Time, err error) {
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) {
		key, err := base64.StdEncoding.DecodeString(agent.PublicKey)
		return ed25519.PublicKey(key), err
	}, jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithAudience(audience),
		jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired), err == nil && time.Until(claims.ExpiresAt.Time) > tokenLife+clockSkew:
		return until, httperr.Refuse(http.StatusUnauthorized, "the clocks of agent and hub are more than %s apart: set them right", clockSkew)
	case err != nil:
		return until, ErrNotEnrolled
	case claims.Issuer != agent.KubeSystemUID:
		return until, httperr.Refuse(http.StatusUnauthorized,
			"this agent's key was enrolled from another cluster (the kube-system UID differs). Apply a new install URL ('fairlead cluster reissue')")
	}
	return claims.ExpiresAt.Add(clockSkew), nil
}
