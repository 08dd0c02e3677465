package health

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Limits on the search for one object's cause.
const (
	// maxListed is how many items each list may return.
	maxListed = 200
	// maxMounts is how many of a pod's Secrets and ConfigMaps are looked up.
	maxMounts    = 20
	causeTimeout = 5 * time.Second
)

// Cause says why a Deployment, StatefulSet, DaemonSet, ReplicaSet, Job or Pod is stuck or has failed, as in "container
// app cannot pull image shop:v2 (ImagePullBackOff)". Obj is the whole object as the server has it. Cause makes a few
// live reads of bounded size, and returns "" for other kinds, if nothing is wrong, or if it cannot find out.
func Cause(ctx context.Context, reader client.Reader, obj *unstructured.Unstructured) string {
	cause, _ := findCause(ctx, reader, obj)
	return cause
}

func hasPods(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, jobKind, podKind}, kind)
}

func findCause(ctx context.Context, reader client.Reader, obj *unstructured.Unstructured) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, causeTimeout)
	defer cancel()
	switch kind := kindOf(obj); {
	case !hasPods(kind):
		return "", nil
	case kind != podKind:
		return workloadCause(ctx, reader, obj)
	}
	pod, err := typed[corev1.Pod](obj)
	if err != nil {
		return "", err
	}
	found := diagnose(pod)
	if found.problem == settingUp {
		return setUpCause(ctx, reader, pod)
	}
	return found.message, nil
}

func workloadCause(ctx context.Context, reader client.Reader, obj *unstructured.Unstructured) (string, error) {
	// A Deployment or ReplicaSet says by itself that its pods are refused.
	if c := conditionOf(obj, "ReplicaFailure"); c.isTrue() && c.reason == "FailedCreate" {
		return refusal(c.message), nil
	}
	pods, err := podsOf(ctx, reader, obj)
	if err != nil {
		return "", err
	}
	var worst finding
	var starting *corev1.Pod
	for _, pod := range pods {
		found := diagnose(pod)
		if compareFindings(found, worst) < 0 {
			worst = found
		}
		if found.problem == settingUp && isOlder(pod, starting) {
			starting = pod
		}
	}
	if worst.problem > ended {
		return worst.message, nil
	}
	// What keeps a pod from existing or starting matters more than another that is slow, or that has ended.
	if starting != nil {
		if cause, err := setUpCause(ctx, reader, starting); cause != "" || err != nil {
			return cause, err
		}
	}
	if lacksPods(obj) {
		if cause, err := creationCause(ctx, reader, obj); cause != "" || err != nil {
			return cause, err
		}
	}
	return worst.message, nil
}

func isOlder(pod, than *corev1.Pod) bool {
	return than == nil || pod.CreationTimestamp.Before(&than.CreationTimestamp)
}

// podsOf returns the workload's pods that have a bearing on its health.
func podsOf(ctx context.Context, reader client.Reader, obj *unstructured.Unstructured) ([]*corev1.Pod, error) {
	selector, err := selectorOf(obj)
	if err != nil {
		return nil, err
	}
	var owner metav1.Object = obj
	if kindOf(obj) == deploymentKind {
		if owner, selector, err = newestReplicaSet(ctx, reader, obj, selector); err != nil {
			return nil, err
		}
	}
	// Each phase has its own list, so that many running pods cannot hide a pending one. Only a Job's failed pods count:
	// any other's have been replaced.
	phases := []corev1.PodPhase{corev1.PodPending, corev1.PodRunning}
	if kindOf(obj) == jobKind {
		phases = append(phases, corev1.PodFailed)
	}
	var pods []*corev1.Pod
	for _, phase := range phases {
		var list corev1.PodList
		if err := reader.List(ctx, &list, client.InNamespace(obj.GetNamespace()), client.MatchingLabelsSelector{Selector: selector},
			client.MatchingFields{"status.phase": string(phase)}, client.Limit(maxListed)); err != nil {
			return nil, fmt.Errorf("list pods: %w", err)
		}
		for i := range list.Items {
			// Selectors overlap: a chart often gives its hook Jobs the labels of its Deployment.
			if pod := &list.Items[i]; metav1.GetControllerOf(pod) == nil || metav1.IsControlledBy(pod, owner) {
				pods = append(pods, pod)
			}
		}
	}
	return pods, nil
}

func selectorOf(obj *unstructured.Unstructured) (labels.Selector, error) {
	var selector metav1.LabelSelector
	raw, found, _ := unstructured.NestedMap(obj.Object, "spec", "selector")
	if !found {
		return nil, fmt.Errorf("%s %s has no selector", obj.GetKind(), obj.GetName())
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &selector); err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&selector)
}

// newestReplicaSet returns the owner and the selector of the pods that a Deployment is rolling out. The troubles of
// older pods may be just what the rollout cures. Without a ReplicaSet it returns the Deployment's own.
func newestReplicaSet(
	ctx context.Context, reader client.Reader, deployment metav1.Object, selector labels.Selector,
) (metav1.Object, labels.Selector, error) {
	var sets metav1.PartialObjectMetadataList
	sets.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("ReplicaSetList"))
	if err := reader.List(ctx, &sets, client.InNamespace(deployment.GetNamespace()),
		client.MatchingLabelsSelector{Selector: selector}, client.Limit(maxListed)); err != nil {
		return nil, nil, fmt.Errorf("list ReplicaSets: %w", err)
	}
	newest, highest := deployment, 0
	for i := range sets.Items {
		set := &sets.Items[i]
		revision, _ := strconv.Atoi(set.Annotations["deployment.kubernetes.io/revision"])
		if metav1.IsControlledBy(set, deployment) && revision > highest {
			newest, highest = set, revision
		}
	}
	if hash := newest.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" {
		sameHash, _ := labels.SelectorFromValidatedSet(labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}).Requirements()
		selector = selector.Add(sameHash...)
	}
	return newest, selector, nil
}

// creationCause says why a controller cannot create a workload's pods, which most of them tell only in an Event.
func creationCause(ctx context.Context, reader client.Reader, obj metav1.Object) (string, error) {
	event, err := lastEvent(ctx, reader, obj, "FailedCreate", "SuccessfulCreate")
	if event == nil || event.Type != corev1.EventTypeWarning {
		return "", err
	}
	return refusal(event.Message), nil
}

// setUpCause says why the kubelet starts no container of a pod. The pod's status does not.
func setUpCause(ctx context.Context, reader client.Reader, pod *corev1.Pod) (string, error) {
	mounts := requiredMounts(pod)
	for _, mount := range mounts[:min(len(mounts), maxMounts)] {
		var found metav1.PartialObjectMetadata
		found.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(mount.kind))
		switch err := reader.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: mount.name}, &found); {
		case apierrors.IsNotFound(err):
			return fmt.Sprintf("a pod mounts %s %s, which does not exist", mount.kind, mount.name), nil
		case err != nil:
			return "", fmt.Errorf("look for %s %s: %w", mount.kind, mount.name, err)
		}
	}
	// A pull shows that the volumes and the network are in place by now.
	event, err := lastEvent(ctx, reader, pod,
		"FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady", "Pulling", "Pulled")
	if event == nil || event.Type != corev1.EventTypeWarning {
		return "", err
	}
	return fmt.Sprintf("a pod cannot start (%s): %s", event.Reason, steady(event.Message, pod)), nil
}

type mount struct{ kind, name string }

// requiredMounts lists the Secrets and ConfigMaps without which a pod's volumes cannot be set up.
func requiredMounts(pod *corev1.Pod) (mounts []mount) {
	add := func(kind, name string, optional *bool) {
		if optional == nil || !*optional {
			mounts = append(mounts, mount{kind, name})
		}
	}
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.Secret != nil:
			add("Secret", volume.Secret.SecretName, volume.Secret.Optional)
		case volume.ConfigMap != nil:
			add("ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Optional)
		}
	}
	return mounts
}

// lastEvent returns the object's latest Event that has one of those reasons, or nil.
func lastEvent(ctx context.Context, reader client.Reader, obj metav1.Object, reasons ...string) (*corev1.Event, error) {
	var events corev1.EventList
	about := client.MatchingFieldsSelector{Selector: fields.OneTermEqualSelector("involvedObject.uid", string(obj.GetUID()))}
	if err := reader.List(ctx, &events, client.InNamespace(obj.GetNamespace()), about, client.Limit(maxListed)); err != nil {
		return nil, fmt.Errorf("list Events: %w", err)
	}
	var last *corev1.Event
	for i := range events.Items {
		// Times are in whole seconds. Within one, the list's order is that of creation.
		event := &events.Items[i]
		isLater := last == nil || !event.LastTimestamp.Before(&last.LastTimestamp)
		if isLater && slices.Contains(reasons, event.Reason) {
			last = event
		}
	}
	return last, nil
}
