package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// offered waits until the puppet's index has the Bundle, and returns its entry.
func (p *puppet) offered(b *v1alpha1.Bundle) (entry link.Entry) {
	p.f.Helper()
	eventually(p.f, func() error {
		reply, err := p.hub.Poll(p.f.Context(), link.Poll{})
		if err != nil {
			return err
		}
		for _, entry = range reply.Index.Entries {
			if entry.UID == b.UID {
				return nil
			}
		}
		return fmt.Errorf("%s is not in the index", b.Name)
	})
	return entry
}

// ask has the hub confirm the removal of an entry.
func (p *puppet) ask(entry link.Entry) (link.Verdict, error) {
	reply, err := p.hub.Poll(p.f.Context(), link.Poll{})
	if err != nil {
		return link.Verdict{}, err
	}
	return p.hub.Confirm(p.f.Context(), link.Confirmation{
		Source: entry.Source, UID: entry.UID, Scope: &entry.Scope, Term: reply.Index.Timeline.Term, ClusterUID: reply.Index.ClusterUID,
	})
}

// wantFinding judges the first answer that the hub gives, since an agent acts on that.
func (p *puppet) wantFinding(entry link.Entry, want link.Finding) {
	p.f.Helper()
	var verdict link.Verdict
	eventually(p.f, func() (err error) {
		verdict, err = p.ask(entry)
		return err
	})
	equal(p.f.T, verdict.Finding, want)
}

func (f *fleet) setDeletionPolicy(b *v1alpha1.Bundle, policy v1alpha1.DeletionPolicy) {
	f.Helper()
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.DeletionPolicy = policy })
}

func TestOrphanHoldsForAnAgentThatNeverSawTheEdit(t *testing.T) {
	f := newFleet(t)
	p := f.puppets("c-a")[0]
	b := f.deliver(revisionOf("1"))
	first := p.offered(b)
	p.stop()

	// The hub's cache has seen neither the edit nor the deletion.
	release := f.wire.HoldWatches("bundles")
	f.setDeletionPolicy(b, v1alpha1.DeletionOrphan)
	f.remove(b)
	if verdict, err := p.ask(first); err == nil {
		t.Fatalf("the hub answered %s from a cache that lags", verdict.Finding)
	}
	// Now it has, but cannot store that.
	f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/journal-") {
			return kubetest.LoseRequest(req, send)
		}
		return send()
	})
	release()
	p.wantFinding(first, link.Orphaned)
	f.wire.Set(nil)
	eventually(t, func() error { return f.wantParts(b, 1) })

	// A namesake has a policy of its own, and the last edit counts.
	namesake := f.create(b)
	second := p.offered(namesake)
	f.awaitFirstRevision(namesake)
	p.wantFinding(first, link.Orphaned)
	f.setDeletionPolicy(namesake, v1alpha1.DeletionDelete)
	f.remove(namesake)
	p.wantFinding(second, link.Removed)
	eventually(t, func() error { return f.wantParts(b, 1) })

	f.stop()
	f.start()
	p.wantFinding(first, link.Orphaned)
	p.wantFinding(second, link.Removed)
}

func TestOrphanIsStoredBeforeItsStatusIsAndCoversADeselectedCluster(t *testing.T) {
	f := newFleet(t)
	p := f.puppets("c-a")[0]
	b := f.deliver(revisionOf("1"))
	entry := p.offered(b)
	f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/journal-") {
			return kubetest.LoseRequest(req, send)
		}
		return send()
	})
	f.setDeletionPolicy(b, v1alpha1.DeletionOrphan)
	f.awaitBundle(b, v1alpha1.ReasonStoreFailed, "write the journal")
	f.wire.Set(nil)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	p.wantFinding(entry, link.Wanted)
	f.call("PATCH", "/clusters/c-a", `{"labels":{"env":"lab"}}`).want(200)
	p.wantFinding(entry, link.Orphaned)

	f.stop()
	f.remove(b)
	f.start()
	p.wantFinding(entry, link.Orphaned)
}
