package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

func TestAFullClusterLeavesOutTheNewestBundleOfATenant(t *testing.T) {
	cluster, plans := &v1alpha1.Cluster{}, map[link.Source]*plan{}
	var m *member
	add := func(namespace, name string, second int64) {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(time.Unix(second, 0))}
		d := declare(&v1alpha1.Bundle{ObjectMeta: meta}, reach{everywhere: true}, link.Scope{})
		plans[d.key] = newPlan(d, nil)
		if next := m.updated(cluster, map[link.Source]*plan{d.key: plans[d.key]}); next != nil {
			m = next
			return
		}
		m = newMember(cluster, plans, slices.SortedFunc(maps.Values(plans), func(a, b *plan) int { return cmp.Compare(a.key, b.key) }), m)
	}
	want := func(leftOut ...link.Source) {
		t.Helper()
		if got := slices.Sorted(maps.Keys(m.leftOut)); !slices.Equal(got, leftOut) || len(m.sources) != link.MaxDeliveries {
			t.Fatalf("%d are offered and %v left out, want %v", len(m.sources), got, leftOut)
		}
	}
	for i := range link.MaxDeliveries {
		add("team", fmt.Sprintf("b-%03d", i), int64(i))
	}
	want()
	// It is as old as the newest, and comes first by name.
	add("team", "a", link.MaxDeliveries-1)
	want("Bundle/team/a")
	if status := m.leftOut["Bundle/team/a"]; status.State != link.Failed || !strings.Contains(status.Message, "limit of 1000 Bundles") {
		t.Errorf("its status is %+v", status)
	}
	add(v1alpha1.HubNamespace, "platform", 5000)
	want("Bundle/team/a", "Bundle/team/b-999")
}
