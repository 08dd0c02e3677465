package registry

import (
	"context"
	"net/http"
)

// call is the state of one request. What handlers depend on is in their own structs.
type call struct {
	ctx context.Context
	req *http.Request
	// header is the reply's.
	header http.Header
	// hubURL is the address that install URLs and agents use.
	hubURL string
	// caller is zero on a route that needs no bearer token.
	caller caller

	// entry is set while the call puts a cluster into a tenant.
	entry *entry
	// atEnd runs once the call has its answer.
	atEnd []func()
	// auditFields go into the audit line, of which there is none if the call is known to have changed nothing.
	auditFields []any
	unchanged   bool
}

type reply struct {
	code int
	body any
}

type handler func(*call) (reply, error)

func ok(body any, err error) (reply, error) { return reply{http.StatusOK, body}, err }
