package health

import (
	"fmt"
	"testing"
	"time"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

const manager = "ours"

// object is a manifest at generation 2. The manager has set the spec's fields named paused and suspend, if declared.
func object(apiVersion, kind string, declared bool, rest string) string {
	by := "kubectl"
	if declared {
		by = manager
	}
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: x, generation: 2, creationTimestamp: "2020-01-01T00:00:00Z",
		managedFields: [{manager: %s, fieldsV1: {"f:spec": {"f:paused": {}, "f:suspend": {}}}}]}, %s}`, apiVersion, kind, by, rest)
}

func TestObjectsAreJudgedAsAnOperatorWould(t *testing.T) {
	apps := func(kind, spec, status string) string {
		return object("apps/v1", kind, true, fmt.Sprintf("spec: {%s}, status: {observedGeneration: 2, %s}", spec, status))
	}
	job := func(rest string) string { return object("batch/v1", "Job", true, rest) }
	core := func(kind, rest string) string { return object("v1", kind, true, rest) }
	custom := func(status string) string { return object("x.example/v1", "Thing", true, "status: "+status) }
	apiService := func(status string) string {
		return object("apiregistration.k8s.io/v1", "APIService", true, "spec: {service: {namespace: ns, name: api}}, status: "+status)
	}
	const (
		onDelete   = "replicas: 2, updateStrategy: {type: OnDelete}"
		rolling    = "replicas: 2, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}"
		twoWorking = "replicas: 2, readyReplicas: 2, availableReplicas: 2"
		twoNodes   = "desiredNumberScheduled: 2, currentNumberScheduled: 2"
	)
	pausedByHand := func(status string) string {
		return object("apps/v1", "Deployment", false, "spec: {replicas: 2, paused: true}, status: {observedGeneration: 2, "+status+"}")
	}
	for name, c := range map[string]struct {
		object string
		want   Result
	}{
		"a running Job":  {job(`status: {startTime: "2020-01-01T00:00:00Z", active: 1}`), progressing("it has not finished")},
		"a complete Job": {job(`status: {conditions: [{type: Complete, status: "True"}]}`), healthy},
		"a failed Job": {job(`status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}`),
			failed("DeadlineExceeded")},
		"a suspended Job": {job("spec: {suspend: true}"), healthy},
		"a Job in a line": {object("batch/v1", "Job", false, "spec: {suspend: true}"), suspended},

		"a failed Pod": {
			core("Pod", "status: {phase: Failed, containerStatuses: [{name: c, state: {terminated: {exitCode: 3, message: hunter2}}}]}"),
			failed("container c ended with exit code 3"),
		},
		"an evicted Pod":  {core("Pod", "status: {phase: Failed, reason: Evicted}"), failed("a pod was stopped (Evicted)")},
		"a succeeded Pod": {core("Pod", "status: {phase: Succeeded}"), healthy},
		"a ready Pod":     {core("Pod", `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`), healthy},
		"a Pod that has long had no node": {
			core("Pod", `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`),
			progressing("a pod is unschedulable: Unschedulable"),
		},
		"a Pod whose init container crashes": {
			core("Pod", "status: {phase: Pending, initContainerStatuses: [{name: i, state: {waiting: {reason: CrashLoopBackOff}}}]}"),
			failed("container i keeps crashing (CrashLoopBackOff)"),
		},
		"a Pod that crashed long ago": {
			core("Pod", `status: {phase: Running, containerStatuses: [{name: c, restartCount: 5, state: {running: {}},
				lastState: {terminated: {exitCode: 1, finishedAt: "2020-01-01T00:00:00Z"}}}]}`),
			progressing("container c is running, but not ready"),
		},
		"a Pod between two back-offs": {
			core("Pod", fmt.Sprintf(`status: {phase: Running, containerStatuses: [{name: c, restartCount: 5, state: {running: {}},
				lastState: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: %q}}}]}`, time.Now().Format(time.RFC3339))),
			failed("container c keeps crashing (CrashLoopBackOff): it ran out of memory (OOMKilled)"),
		},

		"a new Deployment":      {apps("Deployment", "replicas: 2", ""), podsMissing},
		"a rolling Deployment":  {apps("Deployment", "replicas: 2", twoWorking+", updatedReplicas: 1"), podsOutdated},
		"an edited Deployment":  {object("apps/v1", "Deployment", true, "status: {observedGeneration: 1}"), unseen},
		"a paused Deployment":   {apps("Deployment", "replicas: 2, paused: true", twoWorking), healthy},
		"a paused, broken one":  {apps("Deployment", "replicas: 2, paused: true", "replicas: 2"), podsUnavailable},
		"one paused by hand":    {pausedByHand(twoWorking), paused},
		"one paused at its end": {pausedByHand(twoWorking + ", updatedReplicas: 2"), healthy},
		"an overdue Deployment": {
			apps("Deployment", "replicas: 2", `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`),
			failed("its progress deadline has passed"),
		},

		"an OnDelete StatefulSet with old pods": {apps("StatefulSet", onDelete, twoWorking), healthy},
		"an OnDelete StatefulSet that is down":  {apps("StatefulSet", onDelete, "replicas: 2, readyReplicas: 1"), podsUnavailable},
		"a StatefulSet short of its partition":  {apps("StatefulSet", rolling, twoWorking), podsOutdated},
		"a StatefulSet at its partition":        {apps("StatefulSet", rolling, twoWorking+", updatedReplicas: 1"), healthy},
		"a StatefulSet within minReadySeconds": {
			apps("StatefulSet", rolling+", minReadySeconds: 9", "replicas: 2, readyReplicas: 2, updatedReplicas: 2"), podsUnavailable,
		},
		"a new DaemonSet":                     {object("apps/v1", "DaemonSet", true, "spec: {"+onDelete+"}"), unseen},
		"an OnDelete DaemonSet with old pods": {apps("DaemonSet", onDelete, twoNodes+", numberAvailable: 2, numberReady: 2"), healthy},
		"an OnDelete DaemonSet that is down":  {apps("DaemonSet", onDelete, twoNodes+", numberAvailable: 1"), podsUnavailable},
		"a rolling DaemonSet":                 {apps("DaemonSet", "", twoNodes+", numberAvailable: 2, numberReady: 2"), podsOutdated},
		"a DaemonSet for no node":             {apps("DaemonSet", "", "desiredNumberScheduled: 0"), healthy},

		"a bound claim":   {core("PersistentVolumeClaim", "status: {phase: Bound}"), healthy},
		"a lost claim":    {core("PersistentVolumeClaim", "status: {phase: Lost}"), failed("its volume is lost")},
		"a failed volume": {core("PersistentVolume", "status: {phase: Failed}"), failed("it could not be reclaimed")},
		"a load balancer": {core("Service", "spec: {type: LoadBalancer, clusterIP: None}"), healthy},

		"an available APIService": {apiService(`{conditions: [{type: Available, status: "True"}]}`), healthy},
		"an unavailable APIService": {
			apiService(`{conditions: [{type: Available, status: "False", reason: MissingEndpoints}]}`),
			progressing("it is not available from Service ns/api (MissingEndpoints)"),
		},
		"a CRD whose name is taken": {
			object("apiextensions.k8s.io/v1", "CustomResourceDefinition", true,
				`status: {conditions: [{type: NamesAccepted, status: "False", message: taken}]}`), failed("taken"),
		},

		"a resource that is not ready": {custom(`{conditions: [{type: Ready, status: "False", reason: Issuing}]}`),
			progressing("Issuing")},
		"a stalled resource":                {custom(`{conditions: [{type: Stalled, status: "True", message: stuck}]}`), failed("stuck")},
		"a generation that is a string":     {custom(`{observedGeneration: "2"}`), healthy},
		"conditions that are not a list":    {custom(`{conditions: {ready: true}}`), healthy},
		"a status that is not even a map":   {custom("fine"), healthy},
		"a resource with an earlier status": {custom(`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`), unseen},
	} {
		if got := Of(kubetest.Object(t, c.object), manager); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestRefusalsLoseWhatVaries(t *testing.T) {
	for message, want := range map[string]string{
		`pods "web-5d9-x2k" is forbidden: exceeded quota: q, requested: cpu=1,pods=1, used: cpu=3,pods=7, limited: cpu=3,pods=7`: "" +
			"its pods are refused: exceeded quota: q, requested: cpu=1,pods=1, limited: cpu=3,pods=7",
		`(combined from similar events): Error creating: pods "j-x2k" is forbidden: violates PodSecurity "baseline:latest": hostPort`: "" +
			`its pods are refused by Pod Security: they violate PodSecurity "baseline:latest": hostPort`,
		`Create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: no PriorityClass with name high was found`: "" +
			"its pods are refused: no PriorityClass with name high was found",
		`Error creating: Pod "d-x2k" is invalid: spec.containers[0].image: Required value`: "" +
			"its pods are refused: Pod is invalid: spec.containers[0].image: Required value",
	} {
		if got := refusal(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSchedulerReasonsAreTheSameOnClustersOfAnySize(t *testing.T) {
	const want = "Insufficient cpu, node(s) had untolerated taint {a.example/b: c}"
	for _, message := range []string{
		"0/3 nodes are available: 1 node(s) had untolerated taint {a.example/b: c}, 2 Insufficient cpu. " +
			"preemption: 0/3 nodes are available.",
		"0/90 nodes are available: 10 Insufficient cpu, 80 node(s) had untolerated taint {a.example/b: c}. " +
			"no new claims to deallocate, preemption: x.",
		"0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint {a.example/b: c}.",
	} {
		if got := schedulerReasons(message); got != want {
			t.Errorf("got %q from %q", got, message)
		}
	}
}
