package index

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
	"github.com/fairlead-io/fairlead/internal/hub/rollout"
	"github.com/fairlead-io/fairlead/internal/hub/source"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/link"
)

func TestAFullClusterLeavesOutTheNewestBundleOfATenant(t *testing.T) {
	cluster, plans := &v1alpha1.Cluster{}, rollout.Plans{}
	var m *Member
	add := func(namespace, name string, second int64) {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(time.Unix(second, 0))}
		d := source.Parse(&v1alpha1.Bundle{ObjectMeta: meta}, tenancy.Reach{Everywhere: true}, link.Scope{})
		plans[d.Key] = rollout.NewPlan(d, nil)
		if next := m.updated(cluster, rollout.Plans{d.Key: plans[d.Key]}); next != nil {
			m = next
			return
		}
		m = newMember(cluster, plans, slices.SortedFunc(maps.Values(plans), func(a, b *rollout.Plan) int { return cmp.Compare(a.Bundle.Key, b.Bundle.Key) }), m)
	}
	want := func(leftOut ...link.Source) {
		t.Helper()
		if got := slices.Sorted(maps.Keys(m.LeftOut)); !slices.Equal(got, leftOut) || len(m.Offers) != link.MaxDeliveries {
			t.Fatalf("%d are offered and %v left out, want %v", len(m.Offers), got, leftOut)
		}
	}
	for i := range link.MaxDeliveries {
		add("team", fmt.Sprintf("b-%03d", i), int64(i))
	}
	want()
	// It is as old as the newest, and comes first by name.
	add("team", "a", link.MaxDeliveries-1)
	want("Bundle/team/a")
	if status := m.LeftOut["Bundle/team/a"]; status.State != link.Failed || !strings.Contains(status.Message, "limit of 1000 Bundles") {
		t.Errorf("its status is %+v", status)
	}
	add(v1alpha1.HubNamespace, "platform", 5000)
	want("Bundle/team/a", "Bundle/team/b-999")
}
