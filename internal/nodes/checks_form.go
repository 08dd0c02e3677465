package nodes

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	nodePrefix = "system:node:"
	nodesGroup = "system:nodes"

	tokenPrefix           = "system:bootstrap:"
	tokenGroup            = "system:bootstrappers"
	openShiftBootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

	maxContentBytes = 32 << 10
	minRSABits      = 2048
	maxRSABits      = 8192
	minCurveBits    = 256
)

func parseContent(data []byte) (*x509.CertificateRequest, error) {
	if len(data) > maxContentBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", maxContentBytes)
	}
	block, rest := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" || len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("it is not exactly one PEM certificate request")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

// nodeOf returns the node that a request is for, or "". The name is safe to print.
func nodeOf(content *x509.CertificateRequest) string {
	if content != nil {
		if name, ok := strings.CutPrefix(content.Subject.CommonName, nodePrefix); ok && validNodeName(name) {
			return name
		}
	}
	return ""
}

func checkSigner(c *candidate) *refusal {
	if !c.policy.covers(c.csr.Spec.SignerName) {
		return notYet("the policy does not cover signer %.100q", c.csr.Spec.SignerName)
	}
	return nil
}

func checkRequester(c *candidate) *refusal {
	user, groups := c.csr.Spec.Username, c.csr.Spec.Groups
	if !c.bootstrap() {
		if !strings.HasPrefix(user, nodePrefix) || !slices.Contains(groups, nodesGroup) {
			return never("%.100q is not a node", user)
		}
		return nil
	}
	if !c.policy.mayBootstrap(user, groups) {
		return never("%.100q may not bootstrap nodes: add it as a bootstrap user if it should", user)
	}
	return nil
}

func (p *Policy) mayBootstrap(user string, groups []string) bool {
	token := strings.HasPrefix(user, tokenPrefix) && slices.Contains(groups, tokenGroup)
	added := slices.Contains(p.spec.BootstrapUsers, user) || sets.New(groups...).HasAny(p.spec.BootstrapGroups...)
	return token || added || user == openShiftBootstrapper
}

func checkSignature(c *candidate) *refusal {
	if c.unreadable != nil {
		return never("the request cannot be read: %.200q", c.unreadable)
	}
	switch key := c.content.PublicKey.(type) {
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return never("its RSA key has %d bits, and must have %d to %d", bits, minRSABits, maxRSABits)
		}
	case *ecdsa.PublicKey:
		if bits := key.Params().BitSize; bits < minCurveBits {
			return never("its curve has %d bits, and must have at least %d", bits, minCurveBits)
		}
	}
	if c.content.CheckSignature() != nil {
		return never("the request is not signed by its own key")
	}
	return nil
}

func checkSubject(c *candidate) *refusal {
	subject := c.content.Subject
	switch {
	case c.name == "" || !slices.Equal(subject.Organization, []string{nodesGroup}) || len(subject.Names) != 2:
		return never("the subject %.200q is not exactly O=%s and CN=%sNAME", subject, nodesGroup, nodePrefix)
	case !c.bootstrap() && c.csr.Spec.Username != subject.CommonName:
		return never("%.100q asks in the name of node %s", c.csr.Spec.Username, c.name)
	}
	return nil
}

func checkUsages(c *candidate) *refusal {
	purpose := certificatesv1.UsageClientAuth
	if c.serving() {
		purpose = certificatesv1.UsageServerAuth
	}
	asked := sets.New(c.csr.Spec.Usages...).Delete(certificatesv1.UsageKeyEncipherment)
	if !asked.Equal(sets.New(certificatesv1.UsageDigitalSignature, purpose)) {
		return never("the usages are %q, and must be digital signature and %s, with or without key encipherment", c.csr.Spec.Usages,
			purpose)
	}
	return nil
}

func checkLifetime(c *candidate) *refusal {
	if asked, limit := c.csr.Spec.ExpirationSeconds, c.policy.spec.MaxExpirationSeconds; asked != nil && *asked > limit {
		return never("it asks for %d seconds, and the limit is %d", *asked, limit)
	}
	return nil
}
