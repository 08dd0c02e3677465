package registry

import (
	"log/slog"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// installHandlers serve the install documents. The install token in the URL is the caller's only credential.
type installHandlers struct {
	enroller     *enroller
	log          *slog.Logger
	stewardImage string
}

func (h installHandlers) getAgentDocument(c *call, token string) (reply, error) {
	return ok(h.enroller.document(c.ctx, c.hubURL, token))
}

// getStewardDocument spends the token: unlike Fairlead's agent, Steward has no key of its own to enrol with later.
func (h installHandlers) getStewardDocument(c *call, token string) (reply, error) {
	if c.req.Method != http.MethodGet { // a link checker's HEAD must not spend the token
		c.header.Set("Allow", http.MethodGet)
		return reply{}, httperr.Refuse(http.StatusMethodNotAllowed, "this route takes GET")
	}
	name, credential, err := h.enroller.enrolSteward(c.ctx, token)
	if err != nil {
		return reply{}, err
	}
	c.caller.user = &user.DefaultInfo{Name: "install-token:" + name}
	c.addToAudit("cluster", name)
	c.audit(h.log, http.StatusOK)
	return ok(stewardDocument(h.stewardImage, c.hubURL, name, credential), nil)
}
