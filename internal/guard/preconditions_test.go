package guard_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/guard"
)

// writes are the calls that promise to act only on exactly the object that was read.
var writes = map[string]func(s stage, read *unstructured.Unstructured) error{
	"Update": func(s stage, read *unstructured.Unstructured) error {
		return s.guard.Update(s.Context(), labelled(read))
	},
	"Apply": func(s stage, read *unstructured.Unstructured) error {
		_, err := s.guard.Apply(s.Context(), labelled(s.manifest), read)
		return err
	},
	"DeleteUnchanged": func(s stage, read *unstructured.Unstructured) error {
		return s.guard.DeleteUnchanged(s.Context(), read)
	},
}

func eachWrite(t *testing.T, test func(s stage, write func(*unstructured.Unstructured) error)) {
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(s stage) { test(s, func(read *unstructured.Unstructured) error { return write(s, read) }) })
		})
	}
}

func TestAWriteLandsOnTheObjectThatWasRead(t *testing.T) {
	eachWrite(t, func(s stage, write func(*unstructured.Unstructured) error) {
		must(s, write(s.create()))
		if live := s.live(); live != nil && live.GetLabels()["ours"] == "" {
			s.Fatal("nothing was written")
		}
	})
}

func TestAWriteSparesAChangedObject(t *testing.T) {
	eachWrite(t, func(s stage, write func(*unstructured.Unstructured) error) {
		read := s.create()
		edited := s.edit()
		s.wantError(write(read), guard.ErrStale)
		s.wantUntouched(edited)
	})
}

// After etcd is restored, versions are handed out a second time, so the UID has to hold by itself.
func TestAWriteSparesANamesakeOfTheSameVersion(t *testing.T) {
	eachWrite(t, func(s stage, write func(*unstructured.Unstructured) error) {
		read := s.create()
		namesake := s.replace()
		read.SetResourceVersion(namesake.GetResourceVersion())
		s.wantError(write(read), guard.ErrStale)
		s.wantUntouched(namesake)
	})
}

func TestAWriteBringsNothingBack(t *testing.T) {
	eachWrite(t, func(s stage, write func(*unstructured.Unstructured) error) {
		read := s.create()
		s.remove()
		if err := write(read); err != nil {
			s.wantError(err, guard.ErrGone, guard.ErrStale)
		}
		if s.live() != nil {
			s.Fatal("the object is back")
		}
	})
}

func TestAWriteWithoutIdentityIsNotSent(t *testing.T) {
	eachWrite(t, func(s stage, write func(*unstructured.Unstructured) error) {
		s.create()
		if write(s.manifest) == nil || s.guard.Delete(s.Context(), s.manifest) == nil || len(s.wire.Writes()) > 0 {
			s.Fatalf("sent %v", s.wire.Writes())
		}
	})
}

func TestAStatusSparesANamesake(t *testing.T) {
	s := newStage(t, widget)
	read := s.create()
	namesake := s.replace()
	read.SetResourceVersion(namesake.GetResourceVersion())
	read.Object["status"] = map[string]any{"from": "the old one"}
	s.wantError(s.guard.UpdateStatus(t.Context(), read), guard.ErrStale)
	s.wantUntouched(namesake)
}

func TestDeleteMeansOneUID(t *testing.T) {
	eachKind(t, func(s stage) {
		read := s.create()
		namesake := s.replace()
		must(s, s.guard.Delete(s.Context(), read))
		s.wantUntouched(namesake)
		s.edit()
		must(s, s.guard.Delete(s.Context(), namesake))
		if s.live() != nil {
			s.Fatal("an edit stopped the deletion")
		}
	})
}

func TestApplyNewOnlyCreates(t *testing.T) {
	eachKind(t, func(s stage) {
		foreign := s.create()
		_, err := s.guard.ApplyNew(s.Context(), labelled(s.manifest))
		s.wantError(err, guard.ErrExists)
		s.wantUntouched(foreign)
		s.remove()

		created, err := s.guard.ApplyNew(s.Context(), labelled(s.manifest))
		must(s, err)
		s.wantUntouched(created)
		_, err = s.guard.ApplyNew(s.Context(), labelled(s.manifest))
		s.wantError(err, guard.ErrExists)

		_, err = s.guard.Apply(s.Context(), s.manifest, created)
		must(s, err)
		if labels := s.live().GetLabels(); len(labels) > 0 {
			s.Fatalf("a field that was dropped from the manifest stayed: %v", labels)
		}
	})
}

func TestInstallRepairsAndOtherwiseWritesNothing(t *testing.T) {
	s := newStage(t, configMap)
	must(t, s.guard.Install(t.Context(), labelled(s.manifest)))
	must(t, s.guard.Install(t.Context(), labelled(s.manifest)))
	if writes := s.wire.Writes(); len(writes) != 1 {
		t.Fatalf("wrote %v", writes)
	}
	edited := s.live()
	edited.SetLabels(map[string]string{"ours": "no"})
	must(t, s.rival.Update(t.Context(), edited))
	must(t, s.guard.Install(t.Context(), labelled(s.manifest)))
	if got := s.live().GetLabels()["ours"]; got != "yes" {
		t.Fatalf("the label is %q", got)
	}
}
