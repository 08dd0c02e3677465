package registry

import (
	"crypto/rand"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

func (h clusterHandlers) reissue(c *call, id string) (reply, error) {
	nonce := rand.Text()
	cluster, err := h.clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		if enrolmentOf(cluster).Nonce != nonce {
			cluster.Spec.Enrolment = h.tokens.reissued(cluster, nonce)
		}
		return nil
	})
	if err == nil {
		h.kube.Event(c.ctx, cluster, corev1.EventTypeNormal, "Reissued", c.caller.name()+" asked for a new install URL.")
	}
	return h.clusters.reply(c, http.StatusOK, cluster, updater, err)
}

func (h clusterHandlers) revoke(c *call, id string) (reply, error) {
	var before *v1alpha1.Cluster
	nonce := rand.Text()
	cluster, err := h.clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
		if enrolmentOf(cluster).Nonce != nonce {
			before = cluster.DeepCopy()
			cluster.Spec.Enrolment = &v1alpha1.Enrolment{Nonce: nonce, Spent: true}
		}
		return nil
	})
	if err == nil {
		h.cutOff(before)
		h.log.Info("access was revoked", "cluster", id, "by", c.caller.name())
	}
	return h.clusters.reply(c, http.StatusOK, cluster, updater, err)
}
