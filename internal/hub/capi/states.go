package capi

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// states is where each import stands, including those that have no record to carry a condition.
type states struct {
	mu    sync.Mutex
	byKey map[types.NamespacedName]v1alpha1.ImportState
}

// set forgets the import if there is no reason.
func (s *states) set(key types.NamespacedName, reason, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reason == "" {
		delete(s.byKey, key)
	} else {
		s.byKey[key] = v1alpha1.ImportState{Origin: key.String(), ID: recordName(key), Reason: reason, Message: message}
	}
}

func (s *states) keys() []types.NamespacedName {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.byKey))
}

func (s *states) list() []v1alpha1.ImportState {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := slices.AppendSeq([]v1alpha1.ImportState{}, maps.Values(s.byKey))
	slices.SortFunc(list, func(a, b v1alpha1.ImportState) int { return cmp.Compare(a.Origin, b.Origin) })
	return list
}
