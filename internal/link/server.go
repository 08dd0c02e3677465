package link

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/fairlead-io/fairlead/internal/serve"
)

const (
	enrolPath   = "/link/v1/enrol"
	pollPath    = "/link/v1/poll"
	contentPath = "/link/v1/content/"
	confirmPath = "/link/v1/confirm"
	reportPath  = "/link/v1/report"

	// PollTimeout is how long the hub holds a poll. It is below the idle timeout of common load balancers.
	PollTimeout = 30 * time.Second

	maxRequestBytes = 64 << 10
	maxReportBytes  = 8 << 20
)

// Session is the hub's side of the link, for one authenticated agent.
type Session interface {
	Poll(ctx context.Context, poll Poll) (PollReply, error)
	Content(digest string) ([]byte, error)
	Confirm(ctx context.Context, question Confirmation) (Verdict, error)
	Report(report Report)
	ArgoSession
}

// Server routes the link's requests.
type Server struct {
	Enrol        func(context.Context, Enrolment) error
	Authenticate func(context.Context, Caller) (Session, error)
}

// Register adds the link's routes to mux.
func (s Server) Register(mux *http.ServeMux) {
	s.registerArgo(mux)
	mux.HandleFunc("POST "+enrolPath, func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, maxRequestBytes, func(ctx context.Context, e Enrolment) (struct{}, error) { return struct{}{}, s.Enrol(ctx, e) })
	})
	s.route(mux, "POST "+pollPath, func(w http.ResponseWriter, r *http.Request, session Session) {
		answer(w, r, maxRequestBytes, session.Poll)
	})
	s.route(mux, "POST "+confirmPath, func(w http.ResponseWriter, r *http.Request, session Session) {
		answer(w, r, maxRequestBytes, session.Confirm)
	})
	s.route(mux, "POST "+reportPath, func(w http.ResponseWriter, r *http.Request, session Session) {
		answer(w, r, maxReportBytes, func(_ context.Context, report Report) (struct{}, error) {
			report.Bound()
			session.Report(report)
			return struct{}{}, nil
		})
	})
	s.route(mux, "GET "+contentPath+"{digest}", func(w http.ResponseWriter, r *http.Request, session Session) {
		content, err := session.Content(r.PathValue("digest"))
		if err != nil {
			serve.Error(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = w.Write(content)
	})
}

// route authenticates before the body is read.
func (s Server) route(mux *http.ServeMux, pattern string, handle func(http.ResponseWriter, *http.Request, Session)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var session Session
		caller, err := callerOf(r)
		if err == nil {
			session, err = s.Authenticate(r.Context(), caller)
		}
		if err != nil {
			serve.Error(w, err)
			return
		}
		handle(w, r, session)
	})
}

func answer[In, Out any](w http.ResponseWriter, r *http.Request, limit int64, call func(context.Context, In) (Out, error)) {
	var in In
	var out Out
	body, err := serve.Body(r, limit)
	if err == nil && json.Unmarshal(body, &in) != nil {
		err = serve.Refuse(http.StatusBadRequest, "the body is not a message of this route")
	}
	if err == nil {
		out, err = call(r.Context(), in)
	}
	if err != nil {
		serve.Error(w, err)
		return
	}
	serve.JSON(w, http.StatusOK, out)
}
