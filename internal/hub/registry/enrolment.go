package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

// Enrol spends an install token and records the agent's key, in one compare-and-swap.
func (r *Registry) Enrol(ctx context.Context, request link.Enrolment) error {
	name, done, err := r.admitInstall(ctx, request.Token)
	if err != nil {
		return err
	}
	defer done()
	var before *v1alpha1.Cluster
	cluster := clusters.named(name)
	err = r.Kube.Mutate(ctx, cluster, func() error {
		if agent := cluster.EnrolledAgent(); agent != nil && *agent == request.Agent {
			return nil // a repeat, after a lost reply
		}
		if err := r.tokens.check(request.Token, cluster); err != nil {
			return err
		}
		before = cluster.DeepCopy()
		enrolment := enrolmentOf(cluster)
		enrolment.Spent, enrolment.Agent = true, &request.Agent
		cluster.Spec.Enrolment = &enrolment
		return nil
	})
	switch {
	case errors.Is(err, guard.ErrGone):
		return errDeadToken
	case err != nil:
		return r.refusal(err)
	case before != nil:
		r.Fleet.CutOff(before)
		r.Log.Info("an agent enrolled", "cluster", name, "kubeSystemUID", request.Agent.KubeSystemUID)
		r.Log.Info("audit", "caller", "install-token:"+name, "route", "POST /link/v1/enrol", "cluster", name)
		r.Kube.Event(ctx, cluster, corev1.EventTypeNormal, "Enrolled", "An agent enrolled from the cluster whose kube-system UID is "+request.Agent.KubeSystemUID+".")
	}
	return nil
}

func reissue(c *call, id string) (reply, error) {
	nonce := rand.Text()
	cluster, err := clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		if enrolmentOf(cluster).Nonce != nonce {
			cluster.Spec.Enrolment = c.tokens.reissued(cluster, nonce)
		}
		return nil
	})
	if err == nil {
		c.Kube.Event(c.ctx, cluster, corev1.EventTypeNormal, "Reissued", c.user.GetName()+" asked for a new install URL.")
	}
	return clusters.reply(c, http.StatusOK, cluster, updater, err)
}

func revoke(c *call, id string) (reply, error) {
	var before *v1alpha1.Cluster
	nonce := rand.Text()
	cluster, err := clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		if enrolmentOf(cluster).Nonce != nonce {
			before = cluster.DeepCopy()
			cluster.Spec.Enrolment = &v1alpha1.Enrolment{Nonce: nonce, Spent: true}
		}
		return nil
	})
	if err == nil {
		c.Fleet.CutOff(before)
		c.Log.Info("access was revoked", "cluster", id, "by", c.user.GetName())
	}
	return clusters.reply(c, http.StatusOK, cluster, updater, err)
}
