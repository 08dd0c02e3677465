package hub

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/delivery"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const (
	recheckPath    = "/replica/v1/recheck"
	recheckTimeout = 5 * time.Second
)

// recheck tells the leader that an agent may have lost its access. It needs no token, since the leader reads for itself.
type recheck struct {
	Cluster   string    `json:"cluster"`
	UID       types.UID `json:"uid"`
	PublicKey string    `json:"publicKey"`
}

// fleet is delivery as the registry sees it, on any replica.
type fleet struct {
	*delivery.Service
	forward *forwarder
}

// CutOff also tells the leader, whose cache may lag. If that fails, the leader's watch or its successor brings the news.
func (f fleet) CutOff(before *v1alpha1.Cluster) {
	f.Service.CutOff(before)
	l, agent := f.forward.leader.Load(), before.EnrolledAgent()
	if l == nil || l.unusable != nil || agent == nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.reign, recheckTimeout)
	defer cancel()
	leader := restapi.Client{Hub: l.url.String(), Transport: l.transport}
	if err := leader.Do(ctx, http.MethodPost, recheckPath, recheck{before.Name, before.UID, agent.PublicKey}, nil); err != nil {
		f.forward.log.Warn("the leading hub will learn of a revocation only from its watch", "cluster", before.Name, "cause", err)
	}
}

func rechecks(service *delivery.Service) http.HandlerFunc {
	limit := &serve.Limiter{Who: "this recheck", Rate: 1, Burst: 5, Running: 1, Waiting: 4}
	return func(w http.ResponseWriter, r *http.Request) {
		var q recheck
		body, err := serve.Body(r, 4<<10)
		if err == nil && json.Unmarshal(body, &q) != nil {
			err = httperr.Refuse(http.StatusBadRequest, "the body is not a message of this route")
		}
		if err == nil {
			err = service.Recheck(r.Context(), q.Cluster, q.UID, q.PublicKey, limit)
		}
		if err != nil {
			serve.Error(w, err)
			return
		}
		serve.JSON(w, http.StatusNoContent, nil)
	}
}
