package registry

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

const maxIDLength = 63

var (
	adjectives = strings.Fields(`amber bold brisk calm clear deep eager early fair fleet fresh gentle golden grand hardy keen
		level light lively misty nimble open proud quick quiet ready salty silver steady stout swift true`)
	nouns = strings.Fields(`anchor bay beacon berth breeze buoy cape channel cleat compass cove current delta dock fjord gull
		harbour helm inlet island jetty keel lagoon mast pier reef rudder sail shoal sound strait tide`)
)

// generateID makes an id from a seed, so that a repeated request asks for the same one.
func generateID(prefix, seed string, attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", seed, attempt))
	return fmt.Sprintf("%s%s-%s-%d", prefix,
		adjectives[int(sum[0])%len(adjectives)], nouns[int(sum[1])%len(nouns)], binary.BigEndian.Uint32(sum[2:])%10000)
}

func withPrefix(prefix, id string) string { return prefix + strings.TrimPrefix(id, prefix) }

func validID(id string) bool {
	return len(id) <= maxIDLength && len(validation.IsDNS1123Subdomain(id)) == 0
}

func checkID(id string) error {
	if !validID(id) {
		return httperr.Refuse(http.StatusUnprocessableEntity,
			"id '%.100s' is invalid: use at most %d lower-case letters, digits, '-' and '.', with a letter or digit at each end",
			id, maxIDLength)
	}
	return nil
}
