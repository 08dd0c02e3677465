package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// awaitDirectives waits until the puppet's index has these directives, and that count of retries for the whole cluster.
func (p *puppet) awaitDirectives(want link.Directives, clusterRetries int64) {
	p.f.Helper()
	eventually(p.f, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !cmp.Equal(p.entry.Directives, want) || p.retries != clusterRetries {
			return fmt.Errorf("got %+v and %d, want %+v and %d", p.entry.Directives, p.retries, want, clusterRetries)
		}
		return nil
	})
}

func TestARetryReachesTheClustersAndMakesNoRevision(t *testing.T) {
	f := newFleet(t)
	all := f.puppets("c-a", "c-b")
	b := f.staged(v1alpha1.Rollout{MaxInFlight: new(int32(1))})
	all[0].say("2", link.Failed)
	f.awaitRollout(b, v1alpha1.RolloutHalted, "c-a", all, "21")

	// The write is repeated after a lost reply, and still counts once.
	f.wire.Once(http.MethodPut, "/clusters/c-a", kubetest.LoseReply)
	f.call("POST", "/clusters/c-a/retry", "").want(204)
	all[0].awaitDirectives(link.Directives{}, 1)
	f.call("POST", bundleURL(b)+"/retry", "").want(204)
	all[0].awaitDirectives(link.Directives{Retries: 1}, 1)
	all[1].awaitDirectives(link.Directives{Retries: 1}, 0)

	// A paused Bundle's entries keep their id, so here the directives alone must move the index.
	f.call("POST", bundleURL(b)+"/pause", "").want(204)
	f.awaitRollout(b, v1alpha1.RolloutPaused, "", all, "21")
	f.call("POST", bundleURL(b)+"/retry", "").want(204)
	all[0].awaitDirectives(link.Directives{Retries: 2}, 1)
	f.call("POST", bundleURL(b)+"/resume", "").want(204)
	f.awaitRollout(b, v1alpha1.RolloutHalted, "c-a", all, "21")

	all[0].say("2", link.Ready)
	f.awaitRollout(b, v1alpha1.RolloutProgressing, "c-b", all, "22")
	equal(t, len(decoded[[]restapi.PastRevision](f.call("GET", bundleURL(b)+"/history", "").want(200))), 2)
}

func TestARollbackIsMarkedInTheEntryThatBringsItsContent(t *testing.T) {
	f := newFleet(t)
	p := f.puppets("c-a")[0]
	p.say("2", link.Ready)
	p.say("3", link.Ready)
	b := f.deliver(revisionOf("1"))
	f.awaitFirstRevision(b)
	f.edit(b, revisionOf("2"))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	f.call("POST", bundleURL(b)+"/rollback", "").want(200)
	p.awaitDirectives(link.Directives{Rollback: true}, 0)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	checks := []v1alpha1.HealthCheck{{APIVersion: "example.com/v1", Kind: "Database", Current: "status.ready"}}
	f.change(b, func(spec *v1alpha1.BundleSpec) {
		spec.Resources, spec.HealthChecks, spec.DeletionPolicy = f.resources([]string{revisionOf("3")}), checks, v1alpha1.DeletionOrphan
	})
	p.awaitDirectives(link.Directives{HealthChecks: checks, Orphan: true}, 0)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	type offer struct {
		Digest   string
		Rollback bool
	}
	var offers []offer
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range p.taken {
		offers = append(offers, offer{entry.Digest, entry.Directives.Rollback})
	}
	offers = slices.Compact(offers)
	equal(t, len(offers), 4)
	equal(t, offers, []offer{{offers[0].Digest, false}, {offers[1].Digest, false}, {offers[0].Digest, true}, {offers[3].Digest, false}})
}

func TestAReadyClustersRemarkAndAFailedHooksLogReachTheStatus(t *testing.T) {
	f := newFleet(t)
	all := f.puppets("c-a", "c-b")
	tell := func(p *puppet, state link.State, reason, message string) {
		p.mu.Lock()
		p.reason, p.message = reason, message
		p.mu.Unlock()
		p.say("1", state)
	}
	b := f.deliver(revisionOf("1"))
	tell(all[0], link.Ready, "", "")
	tell(all[1], link.Ready, "ValuesDiffer", "the values differ")
	f.awaitBundle(b, v1alpha1.ReasonDelivered, "2/2 clusters ready; c-b: the values differ")
	tell(all[0], link.Ready, "ValuesDiffer", "these too")
	f.awaitBundle(b, v1alpha1.ReasonDelivered, "remarks from 2 clusters, such as c-a: these too")

	tell(all[1], link.Failed, "HookFailed", "hook Job migrate failed:\n\x1b[1;31mERROR\x1b[0m no such table")
	f.awaitBundle(b, v1alpha1.ReasonFailed, "c-b: hook Job migrate failed:\nERROR no such table")
}
