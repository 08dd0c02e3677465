package e2e

import (
	"testing"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/argotest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestArgoCDsObjectsAreRestoredAndAnUninstallDisarmsThem(t *testing.T) {
	m := newArgoMember(t, managed)
	f := m.f
	m.hub.project("shop").create(annotated(argo.StampKey, "from the export of a copy"))
	m.hub.secret("repo").create()
	m.hub.app("web").create(withFinalizer, `{"operation":{"sync":{}}}`)
	m.hub.in(m.hub.projects).app("not-the-fleets").create()
	m.awaitInStep(3)
	copied := m.edge.app("web").await(argo.ResourcesFinalizer)
	file := f.backUp("1 Application, 1 AppProject")
	runCommand(t, f.plane, "backup", file+".other", "--argocd-namespace", "elsewhere").ok("but no AppProject")
	f.stop()

	fresh := kubetest.Start(t, localkube.Options{NoControllers: true})
	runCommand(t, fresh, "restore", file).fails("install Argo CD's CRDs")
	must(t, argotest.Install(t.Context(), fresh.Config()))
	runCommand(t, fresh, "restore", file).ok()
	f.moveTo(fresh)
	m.hub.kube = f.kube
	restored := m.hub.app("web").await(argo.ResourcesFinalizer, `!"operation"`)
	f.start()
	m.edge.app("web").awaitCopyOf(restored)
	m.awaitInStep(3)

	// With no hub to release it, the finalizer would keep the Application for ever.
	f.stop()
	other := m.hub.in(m.hub.projects).app("not-the-fleets")
	other.create(withFinalizer)
	runCommand(t, fresh, "uninstall", "hub", "--yes").ok()
	equal(t, m.hub.app("web").get().GetFinalizers(), []string(nil))
	equal(t, other.get().GetFinalizers(), []string{argo.ResourcesFinalizer})
	m.wantSame(copied)
	m.wantNoDeletes()
}
