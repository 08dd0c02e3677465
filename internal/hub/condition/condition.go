// Package condition carries what a stage of the hub has to say about an object, from where it is found to the
// condition in which hub/status writes it.
package condition

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Cause is the reason and message of a condition. The zero Cause means that there is nothing to say.
type Cause struct{ Reason, Message string }

// Because returns a Cause with a formatted message.
func Because(reason, format string, args ...any) Cause {
	return Cause{reason, fmt.Sprintf(format, args...)}
}

// Set returns a copy of an object's conditions with one set, whose transition time moves only if its status does.
func Set(obj metav1.Object, conditions []metav1.Condition, conditionType string, isTrue bool, why Cause) []metav1.Condition {
	next := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: why.Reason, Message: why.Message, ObservedGeneration: obj.GetGeneration(),
	}
	if isTrue {
		next.Status = metav1.ConditionTrue
	}
	conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&conditions, next)
	return conditions
}
