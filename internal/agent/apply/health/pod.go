package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// problem is what can be wrong with a pod. A later one explains more, and is reported ahead of an earlier one.
type problem int

const (
	_ problem = iota // none
	// settingUp is a pod on a node with no container started. Only its Events tell whether it is stuck.
	settingUp
	unready
	stuckDeleting
	ended
	unschedulable
	crashLoop
	cannotStart
	cannotPull
)

const (
	// crashMemory is how long a container must run before the kubelet forgets its crashes.
	crashMemory = 10 * time.Minute
	// overdue is how long a pod may outlast its grace period before that counts as a cause.
	overdue = time.Minute
)

type finding struct {
	problem problem
	message string
}

// compareFindings puts the more telling first. Equals go by their text, so that the order of pods does not matter.
func compareFindings(a, b finding) int {
	return cmp.Or(cmp.Compare(b.problem, a.problem), cmp.Compare(a.message, b.message))
}

// diagnose says what a pod's own status has against it. It never quotes a termination message, which may be a log.
func diagnose(pod *corev1.Pod) finding {
	switch {
	case pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > overdue:
		return finding{stuckDeleting, "a deleted pod does not go away: look at its node and its finalizers"}
	case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodSucceeded:
		return finding{}
	case pod.Status.Phase == corev1.PodFailed:
		return finding{ended, whyEnded(pod)}
	}
	findings := []finding{diagnoseScheduling(pod)}
	for _, status := range containerStatuses(pod) {
		findings = append(findings, diagnoseContainer(pod, status))
	}
	return slices.MinFunc(findings, compareFindings)
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func diagnoseScheduling(pod *corev1.Pod) finding {
	for _, c := range pod.Status.Conditions {
		if c.Type != corev1.PodScheduled || c.Status != corev1.ConditionFalse {
			continue
		}
		if c.Reason == corev1.PodReasonSchedulingGated {
			return finding{unschedulable, "a scheduling gate holds a pod back"}
		}
		return finding{unschedulable, "a pod is unschedulable: " + cmp.Or(schedulerReasons(steady(c.Message, pod)), c.Reason)}
	}
	if pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending {
		return finding{problem: settingUp}
	}
	return finding{}
}

func diagnoseContainer(pod *corev1.Pod, status corev1.ContainerStatus) finding {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	about := func(p problem, format string, args ...any) finding {
		return finding{p, "container " + status.Name + " " + fmt.Sprintf(format, args...)}
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable":
		// The kubelet goes back and forth between these, with a different message for each.
		return about(cannotPull, "cannot pull image %s (ImagePullBackOff)", imageOf(pod, status))
	case "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "SignatureValidationFailed":
		return about(cannotPull, "cannot pull image %s (%s)", imageOf(pod, status), waiting.Reason)
	case "CreateContainerConfigError":
		return about(cannotStart, "cannot start: %s (%s)", steady(waiting.Message, pod), waiting.Reason)
	case "CreateContainerError", "PreCreateHookError", "PreStartHookError", "PostStartHookError":
		// The runtime's message may quote the container's environment, and so a Secret.
		return about(cannotStart, "cannot start (%s)", waiting.Reason)
	case "ContainerCreating":
		return finding{problem: settingUp}
	}
	lastRun := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	switch {
	case waiting.Reason == "CrashLoopBackOff" && lastRun == nil:
		return about(crashLoop, "keeps crashing (CrashLoopBackOff)")
	case waiting.Reason == "CrashLoopBackOff", betweenBackOffs(status, lastRun):
		return about(crashLoop, "keeps crashing (CrashLoopBackOff): it %s", howEnded(lastRun))
	case status.State.Running != nil && !status.Ready:
		return about(unready, "is running, but not ready")
	}
	return finding{}
}

// betweenBackOffs reports whether a container is in a crash loop, though the kubelet is giving it another try just now.
func betweenBackOffs(status corev1.ContainerStatus, lastRun *corev1.ContainerStateTerminated) bool {
	succeeded := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
	if status.Ready || succeeded || lastRun == nil {
		return false
	}
	return status.RestartCount > 1 && time.Since(lastRun.FinishedAt.Time) < crashMemory
}

// imageOf prefers the spec's spelling, which the author knows, to the runtime's.
func imageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name {
			return container.Image
		}
	}
	return status.Image
}

func whyEnded(pod *corev1.Pod) string {
	if pod.Status.Reason != "" {
		return fmt.Sprintf("a pod was stopped (%s)", pod.Status.Reason)
	}
	for _, status := range containerStatuses(pod) {
		if run := status.State.Terminated; run != nil && run.ExitCode != 0 {
			return fmt.Sprintf("container %s %s", status.Name, howEnded(run))
		}
	}
	return "a pod ended in the phase Failed"
}

func howEnded(run *corev1.ContainerStateTerminated) string {
	switch run.Reason {
	case "OOMKilled":
		return "ran out of memory (OOMKilled)"
	case "StartError", "ContainerCannotRun":
		return fmt.Sprintf("could not run its command (%s)", run.Reason)
	}
	return fmt.Sprintf("ended with exit code %d", run.ExitCode)
}
