package health

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	podsMissing     = progressing("its pods are being created")
	podsOutdated    = progressing("its pods are being updated")
	podsUnavailable = progressing("not all of its pods are available")
	paused          = progressing("someone has paused its rollout: run kubectl rollout resume")
	// suspended is the work of an operator, or of a queue such as Kueue.
	suspended = progressing("someone has suspended it")
)

// withoutCounts has our words for kstatus's reasons, whose own messages count pods.
var withoutCounts = map[string]Result{
	"NoObservedGeneration":     unseen,
	"NoDesiredNumber":          unseen,
	"LessReplicas":             podsMissing,
	"LessLabelled":             podsMissing,
	"ReplicaFailure":           podsMissing,
	"LessCurrent":              podsOutdated,
	"LessUpdated":              podsOutdated,
	"PartitionRollout":         podsOutdated,
	"RevisionMismatch":         podsOutdated,
	"ExtraPods":                podsOutdated,
	"LessReady":                podsUnavailable,
	"LessAvailable":            podsUnavailable,
	"ReplicaSetNotAvailable":   podsUnavailable,
	"DeploymentNotAvailable":   podsUnavailable,
	"ProgressDeadlineExceeded": failed("its progress deadline has passed"),
}

func workloadHealth(obj *unstructured.Unstructured) Result {
	result, reason := byKstatus(obj)
	return cmp.Or(withoutCounts[reason], result)
}

func deploymentHealth(obj *unstructured.Unstructured, manager string) Result {
	if !flag(obj, "spec", "paused") {
		return workloadHealth(obj)
	}
	// kstatus waits for the end of a rollout, which a paused Deployment never announces.
	wanted, present := number(obj, "spec", "replicas"), number(obj, "status", "replicas")
	rolledOut := present == wanted && number(obj, "status", "updatedReplicas") == wanted
	switch {
	case number(obj, "status", "observedGeneration") == 0:
		return unseen
	case !rolledOut && !declares(obj, manager, "paused"):
		return paused
	case number(obj, "status", "availableReplicas") < min(wanted, present):
		return podsUnavailable
	}
	return healthy
}

// updatesOnDelete reports whether old pods stay until someone deletes them. Such a workload is healthy once its pods
// work, whichever revision they have.
func updatesOnDelete(obj *unstructured.Unstructured) bool {
	return text(obj, "spec", "updateStrategy", "type") == "OnDelete"
}

func statefulSetHealth(obj *unstructured.Unstructured) Result {
	// kstatus passes any StatefulSet with OnDelete, and does not wait for minReadySeconds.
	if result := workloadHealth(obj); result != healthy {
		return result
	}
	working := number(obj, "status", "readyReplicas")
	if number(obj, "spec", "minReadySeconds") > 0 {
		working = number(obj, "status", "availableReplicas")
	}
	if working < number(obj, "spec", "replicas") {
		return podsUnavailable
	}
	return healthy
}

func daemonSetHealth(obj *unstructured.Unstructured) Result {
	result := workloadHealth(obj)
	switch {
	case result == unseen:
		return result
	case lacksPods(obj):
		return podsMissing
	case !updatesOnDelete(obj):
		return result
	case number(obj, "status", "numberAvailable") < number(obj, "status", "desiredNumberScheduled"):
		return podsUnavailable
	}
	return healthy
}

// lacksPods reports whether a workload's controller has pods to create.
func lacksPods(obj *unstructured.Unstructured) bool {
	switch kindOf(obj) {
	case daemonSetKind:
		return number(obj, "status", "currentNumberScheduled") < number(obj, "status", "desiredNumberScheduled")
	case jobKind:
		return number(obj, "status", "active") == 0
	}
	return number(obj, "status", "replicas") < number(obj, "spec", "replicas")
}

func jobHealth(obj *unstructured.Unstructured, manager string) Result {
	switch failure := conditionOf(obj, "Failed"); {
	case failure.isTrue():
		return failed(cmp.Or(failure.reason, "its conditions give no reason"))
	case conditionOf(obj, "Complete").isTrue():
		return healthy
	case !flag(obj, "spec", "suspend"):
		return progressing("it has not finished")
	case declares(obj, manager, "suspend"):
		return healthy
	}
	return suspended
}

func podHealth(obj *unstructured.Unstructured) Result {
	pod, err := typed[corev1.Pod](obj)
	if err != nil {
		return progressing(fmt.Sprintf("its status cannot be read: %v", err))
	}
	found := diagnose(pod)
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return healthy
	case pod.Status.Phase == corev1.PodFailed:
		return failed(found.message)
	case pod.Status.Phase == corev1.PodRunning && conditionOf(obj, "Ready").isTrue():
		return healthy
	case found.problem == crashLoop:
		return failed(found.message)
	}
	// A pod that fits on no node has not failed: an autoscaler may be adding one.
	return progressing(cmp.Or(found.message, "it is starting"))
}
