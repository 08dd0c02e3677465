// Command gitea is a hook that gives every Fairlead Cluster a git repository in Gitea, and archives it when the Cluster
// is deleted.
//
// It keeps no state. A repository is created with the claim's id in its description, and that tag alone says whose it
// is: a repeated call finds its own repository, and one that somebody else made is never used or archived.
//
// It trusts its callers, so only the engine should be able to reach it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

const (
	conditionType   = "GitRepository"
	urlAnnotation   = "gitea.example.com/clone-url"
	maxRequestBytes = 4 << 20
)

// validName leaves room for the suffix of an archived repository.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,79}$`)

type request struct {
	Object     v1alpha1.Cluster `json:"object"`
	Finalizing bool             `json:"finalizing"`
	Claim      struct {
		Key  string `json:"key"`
		ID   string `json:"id"`
		Last bool   `json:"last"`
	} `json:"claim"`
}

// name comes from the claim and not from the Cluster, which may have been edited to name someone else's repository.
func (r request) name() string { return strings.TrimPrefix(r.Claim.Key, "gitea/") }
func (r request) tag() string  { return "fairlead claim " + r.Claim.ID }

type answer struct {
	Status      *v1alpha1.ClusterStatus `json:"status,omitempty"`
	Annotations map[string]*string      `json:"annotations,omitempty"`
	Finalized   bool                    `json:"finalized,omitempty"`
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8091", "address to serve on")
	g := gitea{token: os.Getenv("GITEA_TOKEN")}
	flag.StringVar(&g.url, "gitea", "http://127.0.0.1:3000", "Gitea's URL")
	flag.StringVar(&g.org, "org", "clusters", "the organisation that owns the repositories")
	flag.Parse()
	if g.token == "" {
		log.Fatal("set GITEA_TOKEN to a token with the scopes write:organization and write:repository")
	}
	server := http.Server{Addr: *listen, Handler: g, ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func (g gitea) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var r request
	if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxRequestBytes)).Decode(&r); err != nil || r.Claim.ID == "" {
		http.Error(w, "expected a request from a DecoratorController that takes claims", http.StatusBadRequest)
		return
	}
	handle := g.sync
	if r.Finalizing {
		handle = g.finalize
	}
	reply, err := handle(req.Context(), r)
	if err != nil {
		log.Printf("Cluster %s: %v", r.Object.Name, err)
		http.Error(w, "see the log", http.StatusBadGateway)
		return
	}
	_ = json.NewEncoder(w).Encode(reply) // the engine calls again if this is lost
}

func (g gitea) sync(ctx context.Context, r request) (answer, error) {
	if !validName.MatchString(r.name()) {
		return report(r, nil, "InvalidName", "A repository's name has up to 80 letters, digits, dots, dashes and underscores."), nil
	}
	repo, err := g.get(ctx, r.name())
	// Gitea redirects from the former name of a repository that was archived.
	if errors.Is(err, errNotFound) || err == nil && repo.Description != r.tag() && !strings.EqualFold(repo.Name, r.name()) {
		repo, err = g.create(ctx, r.name(), r.tag())
	}
	switch {
	case err != nil:
		return answer{}, err
	case repo.Description != r.tag():
		return report(r, nil, "NotOurs", fmt.Sprintf("%s/%s exists and was not made for this Cluster.", g.org, r.name())), nil
	}
	return report(r, &repo.CloneURL, "Created", repo.CloneURL), nil
}

// report keeps the rest of the status, since an answer replaces it whole.
func report(r request, url *string, reason, message string) answer {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if url != nil {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&r.Object.Status.Conditions, condition)
	return answer{Status: &r.Object.Status, Annotations: map[string]*string{urlAnnotation: url}}
}

func (g gitea) finalize(ctx context.Context, r request) (answer, error) {
	done := answer{Finalized: true}
	if !r.Claim.Last || !validName.MatchString(r.name()) {
		return done, nil
	}
	repo, err := g.get(ctx, r.name())
	if errors.Is(err, errNotFound) || err == nil && (repo.Description != r.tag() || repo.Archived) {
		return done, nil
	} else if err != nil {
		return answer{}, err
	}
	// The new name frees the old one for a later Cluster.
	return done, g.archive(ctx, repo.Name, fmt.Sprintf("%s-archived-%.8s", r.name(), r.Claim.ID))
}
