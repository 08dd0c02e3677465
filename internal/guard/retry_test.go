package guard_test

import (
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func (s stage) mutate() error {
	obj := s.manifest.DeepCopy()
	return s.guard.Mutate(s.Context(), obj, func() error {
		obj.SetLabels(map[string]string{"ours": "yes"})
		return nil
	})
}

func (s stage) ensure() (*unstructured.Unstructured, error) {
	obj := labelled(s.manifest)
	return obj, guard.Ensure(s.Context(), s.guard, obj, func(existing *unstructured.Unstructured) bool {
		return existing.GetLabels()["ours"] == "yes"
	})
}

func TestMutateKeepsARivalsEdit(t *testing.T) {
	eachKind(t, func(s stage) {
		s.create()
		s.wire.Once(http.MethodPut, "", kubetest.Before(func() { s.edit() }))
		must(s, s.mutate())
		if live := s.live(); live.GetLabels()["ours"] == "" || live.GetAnnotations()["rival"] == "" {
			s.Fatalf("an edit is missing from %v", live)
		}
	})
}

func TestMutateDoesNotFollowTheNameToANamesake(t *testing.T) {
	eachKind(t, func(s stage) {
		s.create()
		var namesake *unstructured.Unstructured
		s.wire.Once(http.MethodPut, "", kubetest.Before(func() { namesake = s.replace() }))
		s.wantError(s.mutate(), guard.ErrGone)
		s.wantUntouched(namesake)
	})
}

func TestMutateReadsAfterALostReply(t *testing.T) {
	s := newStage(t, configMap)
	s.create()
	s.wire.Once(http.MethodPut, "", kubetest.LoseReply)
	must(t, s.mutate())
	if writes := s.wire.Writes(); len(writes) != 1 || s.live().GetLabels()["ours"] == "" {
		t.Fatalf("wrote %v", writes)
	}
}

func TestEnsureSettlesAnUnknownOutcome(t *testing.T) {
	for name, fault := range map[string]kubetest.Fault{"lost reply": kubetest.LoseReply, "lost request": kubetest.LoseRequest} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, configMap)
			fired := s.wire.Once(http.MethodPost, "", fault)
			obj, err := s.ensure()
			must(t, err)
			<-fired
			s.wantUntouched(obj)
			if writes := s.wire.Writes(); len(writes) != 1 {
				t.Fatalf("wrote %v", writes)
			}
		})
	}
}

func TestEnsureChecksWhoseObjectItFound(t *testing.T) {
	s := newStage(t, configMap)
	foreign := s.create()
	_, err := s.ensure()
	s.wantError(err, guard.ErrExists)
	s.wantUntouched(foreign)

	s.wire.Once(http.MethodGet, "configmaps", kubetest.Before(s.remove))
	obj, err := s.ensure()
	must(t, err)
	s.wantUntouched(obj)
}

func TestDeleteSparesANamesakeAfterALostReply(t *testing.T) {
	s := newStage(t, configMap)
	read := s.create()
	var namesake *unstructured.Unstructured
	s.wire.Once(http.MethodDelete, "", func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		defer func() { namesake = s.create() }()
		return kubetest.LoseReply(req, send)
	})
	must(t, s.guard.Delete(t.Context(), read))
	s.wantUntouched(namesake)
}
