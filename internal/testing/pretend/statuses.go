package pretend

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func completeJob(job *batchv1.Job) {
	if job.Status.CompletionTime != nil || ptr.Deref(job.Spec.Suspend, false) {
		return
	}
	now := metav1.Now()
	job.Status = batchv1.JobStatus{
		StartTime: &now, CompletionTime: &now, Succeeded: ptr.Deref(job.Spec.Completions, 1),
		Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		},
	}
}

// runPod sets no address, on purpose.
func runPod(pod *corev1.Pod) {
	if pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		pod.Status.Phase = corev1.PodSucceeded
		return
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func readyDeployment(deployment *appsv1.Deployment) {
	n := ptr.Deref(deployment.Spec.Replicas, 1)
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
}

func readyStatefulSet(set *appsv1.StatefulSet) {
	n, revision := ptr.Deref(set.Spec.Replicas, 1), fmt.Sprint(set.Name, "-", set.Generation)
	set.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, CurrentRevision: revision, UpdateRevision: revision,
		Replicas: n, CurrentReplicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
	}
}

func readyDaemonSet(set *appsv1.DaemonSet) {
	set.Status = appsv1.DaemonSetStatus{
		ObservedGeneration:     set.Generation,
		DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1, NumberAvailable: 1,
	}
}

func bindClaim(claim *corev1.PersistentVolumeClaim) { claim.Status.Phase = corev1.ClaimBound }

func nameLoadBalancer(service *corev1.Service) {
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "balancer.invalid"}}
	}
}
