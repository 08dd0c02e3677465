package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func (f *fleet) suspend(id string, b *v1alpha1.Bundle, length string) response {
	return f.call("POST", fmt.Sprintf("/clusters/%s/suspend?bundle=%s/%s&for=%s", id, b.Namespace, b.Name, length), "")
}

// awaitSuspended returns the agent's index once it has just those suspensions.
func (f *fleet) awaitSuspended(agent *link.Client, want map[link.Source]time.Time) (index *link.Index) {
	f.Helper()
	eventually(f, func() error {
		if index = f.index(agent); !maps.EqualFunc(index.Suspended, want, time.Time.Equal) {
			return fmt.Errorf("the index suspends %v, want %v", index.Suspended, want)
		}
		return nil
	})
	return index
}

func (f *fleet) storedSuspensions(id string) (bundles []string) {
	var cluster v1alpha1.Cluster
	must(f, f.kube.Get(f.Context(), client.ObjectKey{Name: id}, &cluster))
	for _, s := range cluster.Spec.Suspensions {
		bundles = append(bundles, s.Bundle)
	}
	return bundles
}

func TestASuspensionReachesOneClusterAndNoNamesake(t *testing.T) {
	f := newFleet(t)
	one, other := f.enrolled("c-a"), f.enrolled("c-b")
	b := f.create(f.bundle(revisionOf("1")))
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents)
	name, source := b.Namespace+"/"+b.Name, link.BundleSource(b.Namespace, b.Name)
	before := f.index(one).Tag

	first := decoded[restapi.Suspension](f.suspend("c-a", b, "1h").want(200))
	suspended := f.awaitSuspended(one, map[link.Source]time.Time{source: first.Until}).Tag
	f.awaitSuspended(other, nil)
	f.awaitEvent(f.kube, "c-a", "Suspended")
	must(t, contains(strings.Join(f.audits(), "\n"), "cluster=c-a bundle="+name+" until="+first.Until.Format(time.RFC3339)))

	second := decoded[restapi.Suspension](f.suspend("c-a", b, "168h").want(200))
	longer := f.awaitSuspended(one, map[link.Source]time.Time{source: second.Until}).Tag
	if before == suspended || suspended == longer {
		t.Fatalf("the tags are %s, %s and %s: a waiting agent would not hear of the change", before, suspended, longer)
	}
	equal(t, second.Until.Sub(first.Until).Round(time.Hour), 167*time.Hour)
	equal(t, f.call("GET", "/clusters/c-a", "").cluster().Status.Suspensions, []restapi.Suspension{second})

	f.call("POST", "/clusters/c-a/resume?bundle=some/other", "").want(200, "[]")
	f.wire.Once(http.MethodPut, "/clusters/c-a", kubetest.LoseReply)
	equal(t, decoded[[]restapi.Suspension](f.call("POST", "/clusters/c-a/resume", "").want(200)), []restapi.Suspension{second})
	equal(t, f.awaitSuspended(one, nil).Tag, before)

	third := decoded[restapi.Suspension](f.suspend("c-a", b, "1h").want(200))
	f.awaitSuspended(one, map[link.Source]time.Time{source: third.Until})
	b = f.replace(b, revisionOf("2"))
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents)
	equal(t, f.awaitSuspended(one, nil).Entries[0].UID, b.UID)
}

func TestSuspensionsAreBounded(t *testing.T) {
	f := newFleet(t)
	f.enrolled("c-a")
	b := f.create(f.bundle(revisionOf("1")))
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents)
	for _, length := range []string{"", "0s", "-1h", "169h", "2d", "forever"} {
		f.suspend("c-a", b, length).want(400, "1s to 168h")
	}
	f.call("POST", "/clusters/c-a/suspend?for=1h", "").want(400, "NAMESPACE/NAME")
	f.call("POST", "/clusters/c-a/resume?bundle=base", "").want(400, "NAMESPACE/NAME")
	f.call("POST", "/clusters/c-a/suspend?for=1h&bundle=no/such", "").want(404, "is not delivered to cluster")

	fill := func(until string) {
		entry := fmt.Sprintf(`{"bundle":"some/other","uid":"1","until":%q},`, until)
		f.patchCluster("c-a", `{"suspensions":[`+strings.TrimSuffix(strings.Repeat(entry, v1alpha1.MaxSuspensions), ",")+`]}`)
	}
	fill("2999-01-01T00:00:00Z")
	f.suspend("c-a", b, "1h").want(422, "limit of 100 suspensions")
	fill("2001-01-01T00:00:00Z")
	equal(t, len(f.call("GET", "/clusters/c-a", "").cluster().Status.Suspensions), 0)
	f.suspend("c-a", b, "1h").want(200)
	equal(t, f.storedSuspensions("c-a"), []string{b.Namespace + "/" + b.Name})
}

func TestASuspensionShowsInTheBundlesMessage(t *testing.T) {
	f := newFleet(t)
	p := f.puppets("c-a")[0]
	p.mu.Lock()
	p.reason, p.message = link.ReasonSuspended, "repairs are suspended"
	p.mu.Unlock()
	b := f.deliver(revisionOf("1"))
	f.awaitBundle(b, v1alpha1.ReasonDelivered, "c-a: repairs are suspended")
	p.say("1", link.Progressing)
	f.awaitBundle(b, v1alpha1.ReasonProgressing, "c-a: repairs are suspended")
}

func TestSuspendedDriftStaysUntilAResumeOrTheEnd(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	changed, deleted, witness := m.configMap("changed", "1"), m.configMap("deleted", "1"), m.configMap("witness", "1")
	b := f.deliver(changed, deleted, m.configMap("edited", "1"))
	f.deliver(witness)
	suspendAndDrift := func() {
		t.Helper()
		until := decoded[restapi.Suspension](f.suspend(m.id, b, "1h").want(200)).Until
		equal(t, m.awaitDelivery(b, link.Ready, until.Format(time.RFC3339)).Reason, link.ReasonSuspended)
		must(t, m.kube.Patch(t.Context(), kubetest.Object(t, changed), mergePatch(`{"data":{"key":"by hand"}}`)))
		must(t, m.kube.Delete(t.Context(), kubetest.Object(t, deleted)))
		f.awaitBundle(b, v1alpha1.ReasonProgressing, m.id+": repairs are suspended", "differs")
	}
	wantDrift := func() {
		t.Helper()
		equal(t, m.find(changed).Object["data"], map[string]any{"key": "by hand"})
		equal(t, m.find(deleted) == nil, true)
	}
	awaitRepairs := func() {
		t.Helper()
		m.await(changed)
		m.await(deleted)
	}

	suspendAndDrift()
	f.stop()
	m.stop()
	m.start()
	m.awaitRepair(witness)
	wantDrift()

	// An edit still reaches the objects that it changes, and no others.
	f.start()
	f.edit(b, changed, deleted, m.configMap("edited", "2"))
	m.await(m.configMap("edited", "2"))
	m.awaitDelivery(b, link.Progressing, "repairs are suspended", "differs")
	wantDrift()

	f.call("POST", "/clusters/"+m.id+"/resume", "").want(200)
	awaitRepairs()

	// Nothing but the time ends this one.
	suspendAndDrift()
	until := decoded[restapi.Suspension](f.suspend(m.id, b, "3s").want(200)).Until
	awaitRepairs()
	equal(t, time.Now().Before(until), false)
	eventually(t, func() error {
		if d := m.awaitDelivery(b, link.Ready); d.Reason != "" {
			return fmt.Errorf("the delivery still says %s: %s", d.Reason, d.Message)
		}
		return nil
	})
}
