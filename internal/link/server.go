package link

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

const (
	enrolPath   = "/link/v1/enrol"
	pollPath    = "/link/v1/poll"
	contentPath = "/link/v1/content/"
	confirmPath = "/link/v1/confirm"
	reportPath  = "/link/v1/report"

	// PollTimeout is the longest that the hub holds a poll. It is below the idle timeout of common load balancers.
	PollTimeout = 30 * time.Second

	maxRequestBytes = 64 << 10
	maxReportBytes  = 8 << 20
)

// Session is the hub's side of the link, for one authenticated agent.
type Session interface {
	// Poll gives an empty reply if ctx ends before there is news.
	Poll(ctx context.Context, poll Poll) (PollReply, error)
	Content(digest string) ([]byte, error)
	Confirm(ctx context.Context, question Confirmation) (Verdict, error)
	// Report may return ErrNoBase.
	Report(report Report) error
	ArgoSession
}

// receipt answers a report.
type receipt struct {
	// TakesChanges says that the next report may build on this one.
	TakesChanges bool `json:"takesChanges,omitempty"`
}

// Server routes the link's requests.
type Server struct {
	Enrol        func(context.Context, Enrolment) error
	Authenticate func(context.Context, Caller) (Session, error)
	// AgentRate is the requests a second that one agent may keep up, and AdmitRate the agents a second that may arrive.
	AgentRate, AdmitRate int

	door    *door
	uploads *uploads
}

// Register adds the link's routes to mux.
func (s Server) Register(mux *http.ServeMux) {
	d := newDoor(s)
	s.door, s.uploads = d, &uploads{pending: map[uploadKey]*upload{}}
	mux.Handle("POST "+partPath, d.admit(d.reports, s.takePart))
	s.registerArgo(mux)
	mux.HandleFunc("POST "+enrolPath, func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, maxRequestBytes, inTurn(d.enrolments, func(ctx context.Context, e Enrolment) (struct{}, error) { return struct{}{}, s.Enrol(ctx, e) }))
	})
	mux.Handle("POST "+pollPath, d.admit(d.requests, func(w http.ResponseWriter, r *http.Request, session Session) {
		answer(w, r, maxRequestBytes, func(ctx context.Context, poll Poll) (PollReply, error) {
			ctx, cancel := context.WithTimeout(ctx, holdFor(r))
			defer cancel()
			return session.Poll(ctx, poll)
		})
	}))
	mux.Handle("POST "+confirmPath, d.admit(d.questions, func(w http.ResponseWriter, r *http.Request, session Session) {
		answer(w, r, maxRequestBytes, inTurn(d.confirmations, session.Confirm))
	}))
	mux.Handle("POST "+reportPath, d.admit(d.reports, func(w http.ResponseWriter, r *http.Request, session Session) {
		if err := s.joinParts(r); err != nil {
			serve.Error(w, err)
			return
		}
		answer(w, r, maxReportBytes, func(_ context.Context, report Report) (receipt, error) {
			report.Bound()
			return receipt{TakesChanges: true}, session.Report(report)
		})
	}))
	mux.Handle("GET "+contentPath+"{digest}", d.admit(d.requests, func(w http.ResponseWriter, r *http.Request, session Session) {
		content, err := session.Content(r.PathValue("digest"))
		if err != nil {
			serve.Error(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = serve.Chunked{Writer: w}.Write(content)
	}))
}

// route adds a route that needs no limits of its own.
func (s Server) route(mux *http.ServeMux, pattern string, handle func(http.ResponseWriter, *http.Request, Session)) {
	mux.Handle(pattern, s.door.admit(s.door.others, handle))
}

// holdFor is how long a poll may wait for news. The jitter spreads out the polls that one edit has lined up.
func holdFor(r *http.Request) time.Duration {
	if seconds, err := strconv.ParseUint(strings.TrimPrefix(r.Header.Get("Prefer"), "wait="), 10, 16); err == nil {
		hold := min(time.Duration(seconds)*time.Second, PollTimeout)
		return hold - rand.N(hold/4+1)
	}
	return PollTimeout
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
