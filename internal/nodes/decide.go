package nodes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// Reasons on conditions and Events.
const (
	ReasonApproved = "FairleadApproved"
	ReasonDenied   = "FairleadDenied"
	ReasonRefused  = "NotApproved"
)

// recheckPeriod is for refusals that rest on other nodes, whose changes wake nobody.
const recheckPeriod = 15 * time.Second

// errOutdated has a request judged again, since what the verdict rested on has changed.
var errOutdated = errors.New("the verdict is outdated")

// decide judges one request and writes the decision. After an error, all of it runs again.
func (a *approver) decide(ctx context.Context, name string) error {
	policy, r := a.policy.Load(), a.requests.get(name)
	csr := kube.Cached[certificatesv1.CertificateSigningRequest](a.csrs, name)
	// Where cache and tracker differ, an event is on its way and will queue the name again.
	if csr == nil || csr.UID != r.UID || !r.seen(csr, "").open() || !policy.covers(r.signer) {
		return nil
	}
	v, err := a.examine(ctx, policy, csr, r.Node)
	mayDeny := v.deny && !a.dryRun
	switch {
	case err != nil:
	case v.refusal != nil && v.refusal.undecided:
		return nil
	case v.refusal != nil && !mayDeny:
		a.refuse(r, v.refusal)
		if v.restsOnNode {
			return errOutdated // the cache disagrees with the live Node
		}
		return nil
	case a.dryRun:
		a.requests.conclude(r.with(WouldApprove, v.rule, "", ""))
		return nil
	case a.policy.Load() != policy:
		return errOutdated
	default:
		// The copy has the UID and resourceVersion that were judged, and the server holds the write to both.
		decided := withDecision(csr, v, a.requests.run)
		if err = a.kube.UpdateSubresource(ctx, decided, "approval"); err == nil {
			a.requests.conclude(r.seen(decided, a.requests.run))
			return nil
		}
	}
	// After a lost race the watch brings what happened. A lost reply needs no more, since the write cannot land twice.
	if ctx.Err() == nil && !a.failIfDenied(ctx, err) && !lostRace(err, a.queue.NumRequeues(name)) {
		a.requests.conclude(r.with(Pending, "", "", "trying again after: "+escaped(err.Error())))
	}
	return err
}

// lostRace tells a routine conflict or 404 from one that keeps coming back, which people should hear of.
func lostRace(err error, tries int) bool { return guard.LostRace(err) && tries < 5 }

// examine judges from the caches, and again with the live Node if a pass rests on it.
func (a *approver) examine(
	ctx context.Context, policy *Policy, csr *certificatesv1.CertificateSigningRequest, node string,
) (verdict, error) {
	state := clusterState{
		node: kube.Cached[corev1.Node](a.nodes, node), reporters: a.reporters,
		resolve:    func(name string) ([]netip.Addr, error) { return a.lookups.get(ctx, question{node, name}) },
		apiService: a.apiService, replaceAfter: a.replaceAfter(policy, node), now: time.Now(),
	}
	if csr.Spec.SignerName == servingSigner {
		var known bool
		if state.bootstrapped, known = a.bootstrappedAfter(csr.CreationTimestamp.Time, policy, node, state); !known {
			return verdict{refusal: &refusal{undecided: true}}, nil
		}
	}
	v := policy.judge(csr, state)
	if !v.restsOnNode {
		return v, nil
	}
	state.node = &corev1.Node{}
	if err := a.kube.Get(ctx, client.ObjectKey{Name: node}, state.node); apierrors.IsNotFound(err) {
		state.node = nil
	} else if err != nil {
		return verdict{}, fmt.Errorf("read Node %s: %w", node, err)
	}
	v = policy.judge(csr, state)
	v.restsOnNode = true
	return v, nil
}

// bootstrappedAfter returns when the newest later bootstrap request that passes or was approved was made. It judges open
// ones itself, so that the order in which workers take them does not matter. That is not known while one awaits DNS.
func (a *approver) bootstrappedAfter(made time.Time, policy *Policy, node string, state clusterState) (_ time.Time, known bool) {
	for _, r := range a.requests.of(node) {
		if r.Kind != Bootstrap || !r.Created.After(made) {
			continue
		}
		if r.approved() {
			return r.Created, true
		}
		if csr := kube.Cached[certificatesv1.CertificateSigningRequest](a.csrs, r.Name); r.open() && csr != nil && csr.UID == r.UID {
			if why := policy.judge(csr, state).refusal; why == nil || why.undecided {
				return r.Created, why == nil
			}
		}
	}
	return time.Time{}, true
}

func (a *approver) refuse(r Request, why *refusal) {
	refused := r.with(Refused, "", why.check, why.message)
	a.requests.conclude(refused)
	if refused != r && !a.dryRun {
		a.followUps.queue.Add(followUp{request: r.UID, name: r.Name, why: *why})
	}
	if !why.final && why.check != "expected" {
		a.queue.AddAfter(r.Name, recheckPeriod)
	}
}

// withDecision returns a copy of the whole object, so that other people's labels and annotations stay.
func withDecision(csr *certificatesv1.CertificateSigningRequest, v verdict, run string) *certificatesv1.CertificateSigningRequest {
	csr = csr.DeepCopy()
	condition := certificatesv1.CertificateSigningRequestCondition{Status: corev1.ConditionTrue}
	if v.refusal == nil {
		condition.Type, condition.Reason = certificatesv1.CertificateApproved, ReasonApproved
		condition.Message = "Passed every check for " + v.rule
		metav1.SetMetaDataAnnotation(&csr.ObjectMeta, RuleKey, v.rule)
		metav1.SetMetaDataAnnotation(&csr.ObjectMeta, RunKey, run)
	} else {
		condition.Type, condition.Reason, condition.Message = certificatesv1.CertificateDenied, ReasonDenied, v.refusal.String()
	}
	csr.Status.Conditions = append(csr.Status.Conditions, condition)
	return csr
}
