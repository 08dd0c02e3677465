// Package health says whether a delivered object works, and if it does not, why. It only reads.
//
// Of judges an object by itself: by kstatus, corrected where an operator would disagree. Cause reads what lies behind a
// stuck workload: its pods and Events. A Monitor joins the two with a Bundle's own checks, and spaces out the reads.
//
// Messages have no counts, times or generated names, so they stay the same while the cause does, on every cluster.
package health

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// State is an object's health in one word.
type State string

// The states.
const (
	Healthy     State = "Healthy"
	Progressing State = "Progressing"
	Failed      State = "Failed"
)

// Result is a State with its explanation, which is empty for a healthy object.
type Result struct {
	State   State
	Message string
	// Stuck means that the message is a cause that was found in pods or Events.
	Stuck bool
}

var (
	healthy = Result{State: Healthy}
	// unseen is the result for an object whose status describes an earlier spec.
	unseen   = progressing("its controller has yet to see the latest change")
	deleting = progressing("it is being deleted")
)

func progressing(message string) Result { return Result{State: Progressing, Message: message} }
func failed(message string) Result      { return Result{State: Failed, Message: message} }

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	replicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	apiServiceKind  = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// Of judges an object by its own fields. Manager is the field manager that applies its manifest: a pause is healthy
// only if the manifest asks for it.
func Of(obj *unstructured.Unstructured, manager string) Result {
	if result, stale := staleStatus(obj); stale {
		return result
	}
	switch kindOf(obj) {
	case deploymentKind:
		return deploymentHealth(obj, manager)
	case statefulSetKind:
		return statefulSetHealth(obj)
	case daemonSetKind:
		return daemonSetHealth(obj)
	case replicaSetKind:
		return workloadHealth(obj)
	case jobKind:
		return jobHealth(obj, manager)
	case podKind:
		return podHealth(obj)
	case claimKind:
		return claimHealth(obj)
	case volumeKind:
		return volumeHealth(obj)
	case apiServiceKind:
		return apiServiceHealth(obj)
	}
	result, _ := byKstatus(conventional(obj))
	return result
}

// staleStatus reports whether the object's status is beside the point, whatever it says.
func staleStatus(obj *unstructured.Unstructured) (Result, bool) {
	if obj.GetDeletionTimestamp() != nil {
		return deleting, true
	}
	observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	return unseen, found && obj.GetGeneration() != 0 && observed != obj.GetGeneration()
}

// byKstatus also returns kstatus's name for the rule that decided.
func byKstatus(obj *unstructured.Unstructured) (result Result, reason string) {
	computed, err := status.Compute(obj)
	if err != nil {
		return progressing(fmt.Sprintf("its status cannot be read: %v", err)), ""
	}
	if len(computed.Conditions) > 0 {
		reason = computed.Conditions[0].Reason
	}
	message := cmp.Or(computed.Message, reason, "its conditions give no reason")
	switch computed.Status {
	case status.CurrentStatus:
		return healthy, reason
	case status.FailedStatus:
		return failed(message), reason
	}
	return progressing(message), reason
}

// conventional returns the object with no status but its well-formed conditions. kstatus gives up on a status of any
// other shape, such as an Argo Rollout's, whose observedGeneration is a string.
func conventional(obj *unstructured.Unstructured) *unstructured.Unstructured {
	var kept []any
	for _, c := range conditionsOf(obj) {
		kept = append(kept, map[string]any{"type": c.kind, "status": c.status, "reason": c.reason, "message": c.message})
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "spec": obj.Object["spec"], "status": map[string]any{"conditions": kept},
	}}
}

type condition struct{ kind, status, reason, message string }

func (c condition) isTrue() bool { return c.status == string(metav1.ConditionTrue) }

func conditionsOf(obj *unstructured.Unstructured) (conditions []condition) {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	list, _ := field.([]any)
	for _, item := range list {
		fields, _ := item.(map[string]any)
		get := func(key string) string {
			value, _ := fields[key].(string)
			return value
		}
		conditions = append(conditions, condition{get("type"), get("status"), get("reason"), get("message")})
	}
	return conditions
}

// conditionOf returns the zero condition if the object has none of that type.
func conditionOf(obj *unstructured.Unstructured, kind string) condition {
	for _, c := range conditionsOf(obj) {
		if c.kind == kind {
			return c
		}
	}
	return condition{}
}

// declares reports whether the manager's manifest sets that field of the spec.
func declares(obj *unstructured.Unstructured, manager, field string) bool {
	for _, entry := range obj.GetManagedFields() {
		var owned struct {
			Spec map[string]json.RawMessage `json:"f:spec"`
		}
		if entry.Manager != manager || entry.FieldsV1 == nil {
			continue
		}
		if raw, err := entry.FieldsV1.MarshalJSON(); err == nil && json.Unmarshal(raw, &owned) == nil && owned.Spec["f:"+field] != nil {
			return true
		}
	}
	return false
}

func kindOf(obj *unstructured.Unstructured) schema.GroupKind {
	return obj.GroupVersionKind().GroupKind()
}

// text, number and flag return the zero value for a field that is absent, as the API server omits those.
func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}

func number(obj *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(obj.Object, path...)
	return value
}

func flag(obj *unstructured.Unstructured, path ...string) bool {
	value, _, _ := unstructured.NestedBool(obj.Object, path...)
	return value
}

func typed[T any](obj *unstructured.Unstructured) (*T, error) {
	out := new(T)
	return out, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, out)
}
