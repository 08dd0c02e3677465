package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const (
	maxProblems      = 10
	maxNamedClusters = 5
)

// tally sums up one Bundle over its clusters. The result does not depend on their order.
type tally struct {
	summary  v1alpha1.BundleSummary
	problems map[fault]*v1alpha1.BundleProblem
	// remarks counts the clusters that have no problem, but something to say. remark is that of remarker, the first of them by name.
	remarks          int
	remarker, remark string
}

func (t *tally) add(cluster string, status link.Status) {
	t.summary.Clusters++
	switch status.State {
	case link.Ready:
		t.summary.Ready++
		if status.Reason != "" && status.Message != "" {
			t.addRemark(cluster, status.Message)
		}
	case link.Progressing:
		t.summary.Progressing++
		if status.Reason == link.ReasonStuck || status.Reason == link.ReasonSuspended {
			t.addRemark(cluster, status.Message)
		}
	case link.Failed:
		t.summary.Failed++
		t.addProblem(cluster, status)
	case link.Held:
		t.summary.Held++
		t.addProblem(cluster, status)
	default:
		t.summary.Unknown++
	}
}

func (t *tally) addRemark(cluster, message string) {
	if t.remarks == 0 || cluster < t.remarker {
		t.remarker, t.remark = cluster, message
	}
	t.remarks++
}

func (t *tally) addProblem(cluster string, status link.Status) {
	if t.problems == nil {
		t.problems = map[fault]*v1alpha1.BundleProblem{}
	}
	cause := fault{status.Reason, status.Message}
	p := t.problems[cause]
	if p == nil {
		p = &v1alpha1.BundleProblem{Reason: cause.reason, Message: cause.message}
		t.problems[cause] = p
	}
	p.Count++
	p.Clusters = append(p.Clusters, cluster)
	slices.Sort(p.Clusters)
	p.Clusters = p.Clusters[:min(len(p.Clusters), maxNamedClusters)]
}

// bundleStatus rolls one Bundle up, from the tally of its clusters and what is known of their agents.
func (s *snapshot) bundleStatus(bundle *v1alpha1.Bundle, p *plan, t *tally, presenceOf func(*member) presence) v1alpha1.BundleStatus {
	status := v1alpha1.BundleStatus{Summary: t.summary, Revision: p.number}
	var phase v1alpha1.RolloutPhase
	if p.staged() {
		status.Rollout = new(p.rollout(s.candidates(p, presenceOf), func(string) bool { return false }).status)
		phase = status.Rollout.Phase
	}
	for _, p := range t.problems {
		status.Problems = append(status.Problems, *p)
	}
	slices.SortFunc(status.Problems, func(a, b v1alpha1.BundleProblem) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Reason, b.Reason))
	})
	status.Problems = status.Problems[:min(len(status.Problems), maxProblems)]

	outcome := fault{v1alpha1.ReasonDelivered, fmt.Sprintf("%d/%d clusters ready", t.summary.Ready, t.summary.Clusters)}
	trouble := cmp.Or(p.trouble, cycle(s.plans, p.key))
	switch {
	case trouble.reason != "":
		outcome = trouble
	case p.target == nil && p.inline == nil:
		outcome = fault{v1alpha1.ReasonFetching, "The hub is fetching the source. Clusters keep what they have."}
	case t.summary.Clusters == 0:
		outcome = fault{v1alpha1.ReasonNoClusters, "The clusterSelector matches no cluster in this Bundle's reach."}
	case phase == v1alpha1.RolloutHalted:
		outcome.reason = v1alpha1.ReasonHalted
	case t.summary.Failed > 0:
		outcome.reason = v1alpha1.ReasonFailed
	case t.summary.Held > 0:
		outcome.reason = v1alpha1.ReasonHeld
	case phase == v1alpha1.RolloutPaused && p.rolling() && t.summary.Progressing > 0:
		outcome.reason = v1alpha1.ReasonPaused
	case t.summary.Progressing > 0:
		outcome.reason = v1alpha1.ReasonProgressing
	case t.summary.Unknown > 0:
		outcome.reason = v1alpha1.ReasonAwaitingAgents
	}
	switch {
	case trouble.reason != "":
	case len(status.Problems) > 0:
		outcome.message += fmt.Sprintf("; %s: %s", status.Problems[0].Clusters[0], status.Problems[0].Message)
	case t.remarks == 1:
		outcome.message += fmt.Sprintf("; %s: %s", t.remarker, t.remark)
	case t.remarks > 1:
		outcome.message += fmt.Sprintf("; remarks from %d clusters, such as %s: %s", t.remarks, t.remarker, t.remark)
	}
	if remarks := sourceRemarks(bundle, p.book); trouble.reason == "" && len(remarks) > 0 {
		outcome.message = strings.TrimSuffix(outcome.message, ".") + "; " + strings.Join(remarks, "; ")
	}
	return statusWith(bundle, status, outcome)
}

func statusWith(bundle *v1alpha1.Bundle, status v1alpha1.BundleStatus, outcome fault) v1alpha1.BundleStatus {
	status.ObservedGeneration = bundle.Generation
	status.Conditions = withCondition(bundle, bundle.Status.Conditions, v1alpha1.ConditionReady, outcome.reason == v1alpha1.ReasonDelivered, outcome)
	return status
}

// withCondition returns a copy of conditions with one set, whose transition time moves only if its status does.
func withCondition(obj metav1.Object, conditions []metav1.Condition, conditionType string, holds bool, why fault) []metav1.Condition {
	condition := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: why.reason, Message: why.message, ObservedGeneration: obj.GetGeneration(),
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&conditions, condition)
	return conditions
}

// clusterStatus returns what a Cluster's status should be. A silent agent's last figures stay.
func clusterStatus(cluster *v1alpha1.Cluster, r *report) v1alpha1.ClusterStatus {
	status := cluster.Status
	var why fault
	switch {
	case r != nil:
		why = fault{v1alpha1.ReasonAgentConnected, "The agent is connected."}
		status.AgentVersion, status.KubernetesVersion = r.AgentVersion, r.KubernetesVersion
		status.NodeCount, status.HeldDeliveries = r.NodeCount, r.held
	case cluster.EnrolledAgent() != nil:
		why = fault{v1alpha1.ReasonAgentSilent, "The agent is enrolled but not connected. See its log in namespace " + link.AgentNamespace + "."}
	case cluster.Spec.Enrolment != nil && cluster.Spec.Enrolment.Spent:
		why = fault{v1alpha1.ReasonRevoked, "Access was revoked. 'fairlead cluster reissue' gives a new install URL."}
	default:
		// Word for word the CRD's default status, so that a new Cluster needs no write.
		why = fault{v1alpha1.ReasonNotEnrolled, "No agent has enrolled. Apply the install URL to the cluster."}
	}
	if problem := kube.Unreadable(cluster); problem != "" {
		why.message += " The Cluster's " + problem + "."
	}
	status.Nodes = nodesStatus(cluster, r)
	status.Conditions = withCondition(cluster, status.Conditions, v1alpha1.ConditionConnected, r != nil, why)
	return status
}

func tenantStatus(tenant *v1alpha1.Tenant, o owners, used usage) v1alpha1.TenantStatus {
	accepted := fault{v1alpha1.ReasonAccepted, "Bundles in its namespaces reach its clusters."}
	why := cmp.Or(used.excess(tenant.Spec.Quota.WithDefaults()), accepted)
	for _, namespace := range tenant.Spec.Namespaces {
		if shared := o.reach(namespace).fault; shared.reason == v1alpha1.ReasonSharedNamespace {
			why = shared
		}
	}
	if problem := kube.Unreadable(tenant); problem != "" {
		why = fault{v1alpha1.ReasonUnreadable, "The Tenant's " + problem + "."}
	}
	return v1alpha1.TenantStatus{
		Conditions: withCondition(tenant, tenant.Status.Conditions, v1alpha1.ConditionReady, why.reason == v1alpha1.ReasonAccepted, why),
	}
}
