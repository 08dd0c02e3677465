package uninstall

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// podPatience is above the time that Kubernetes gives a pod to end.
const podPatience = time.Minute

// Agent removes the agent, its rights, its key and its records. What it delivered stays as it is. It returns
// guard.ErrHeld if an agent runs outside the Deployment.
func (j Job) Agent(ctx context.Context) error {
	const namespace, name = link.AgentNamespace, link.AgentName
	deployment := kube.Named(appsv1.SchemeGroupVersion.WithKind("Deployment"), namespace, name)
	if err := j.remove(ctx, deployment); err != nil {
		return err
	}
	pods, _, _ := unstructured.NestedInt64(deployment.Object, "status", "readyReplicas")
	for deadline := time.Now().Add(podPatience); ; {
		err := j.alone(ctx, guard.Lease{Namespace: namespace, Name: name}, func(ctx context.Context) error {
			// The settings go first: no agent starts without them.
			if err := j.remove(ctx, kube.Named(secretKind, namespace, link.SettingsSecret)); err != nil {
				return err
			}
			if err := j.removeLabelled(ctx, namespace, link.AgentPartLabel); err != nil {
				return err
			}
			return j.remove(ctx,
				kube.Named(configMapKind, namespace, link.PastConfigMap), kube.Named(secretKind, namespace, link.IdentitySecret),
				kube.Named(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", name),
				kube.Named(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), "", name),
				kube.Named(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), namespace, name))
		})
		if !errors.Is(err, guard.ErrHeld) || pods == 0 || time.Now().After(deadline) {
			return err
		}
	}
}
