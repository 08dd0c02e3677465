package hooks_test

import (
	"fmt"
	"strings"
	"testing"
)

// echoStage has a hook that answers with the children in its parent's spec, and updates them by that method.
func echoStage(t *testing.T, manager, method string, resources ...string) *stage {
	s := newStage(t)
	s.opts.ServerSideManager = manager
	s.answer(func(c *call) any { return c.Parent.Object["spec"] })
	var kinds []string
	for _, resource := range resources {
		kinds = append(kinds, fmt.Sprintf("{apiVersion: %s, updateStrategy: {method: %s}}", resource, method))
	}
	s.composite(ofWidgets, syncHook, "childResources: ["+strings.Join(kinds, ", ")+"]")
	return s
}

func workload(kind, name, spec, container string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, "+
		"template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: a, %[4]s}]}}, %[3]s}}", kind, name, spec,
		container)
}

func service(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func TestAChildGetsPastWhatCannotStandBesideTheAnswer(t *testing.T) {
	const (
		containers = "spec.template.spec.containers"
		probed     = "readinessProbe: {httpGet: {port: 80}}"
		valued     = "env: [{name: A, value: ours}]"
		port80     = "ports: [{name: http, port: 80}]"
	)
	container := func(fields string) string {
		return "spec: {template: {spec: {containers: [{name: main, image: a, " + fields + "}]}}}"
	}
	// Each child is changed either by the hook's next answer or by hand, and must end with that text at the path.
	cases := []struct{ first, next, byHand, path, want string }{
		{
			first: workload("Deployment", "strategy", "", ""), next: workload("Deployment", "strategy", "strategy: {type: Recreate}", ""),
			path: "spec.strategy", want: "map[type:Recreate]",
		}, {
			first: workload("StatefulSet", "on-delete", "", ""),
			next:  workload("StatefulSet", "on-delete", "updateStrategy: {type: OnDelete}", ""),
			path:  "spec.updateStrategy", want: "map[type:OnDelete]",
		}, {
			first: service("port", port80), byHand: "spec: {ports: [{name: http, port: 8080}]}",
			path: "spec.ports", want: "[map[name:http port:80 ",
		}, {
			first: workload("Deployment", "probe", "", probed), byHand: container("readinessProbe: {exec: {command: [a]}}"),
			path: containers, want: "httpGet",
		}, {
			first:  workload("Deployment", "env", "", valued),
			byHand: container("env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"),
			path:   containers, want: "env:[map[name:A value:ours]]",
		}, {
			first:  workload("Deployment", "back", "strategy: {type: Recreate}", ""),
			byHand: "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 3}}}", path: "spec.strategy",
			want: "map[type:Recreate]",
		},
	}
	for _, manager := range []string{"", "applier"} {
		t.Run(fmt.Sprint("server-side=", manager != ""), func(t *testing.T) {
			s := echoStage(t, manager, "InPlace", "apps/v1, resource: deployments", "apps/v1, resource: statefulsets",
				"v1, resource: services")
			for _, c := range cases {
				ref := &object{Object: s.parse(c.first)}
				parent := s.widget(ref.GetName(), "children: ["+c.first+"]")
				child := s.awaitExists(s.ref(ref.GetAPIVersion(), ref.GetKind(), ref.GetName()))
				s.patch(child, "{metadata: {labels: {rival: kept}}, spec: {revisionHistoryLimit: 7}}")
				if c.byHand != "" {
					s.patch(child, c.byHand)
				} else {
					s.patch(parent, "spec: {children: ["+c.next+"]}")
				}
				s.await(child.GetName()+" to have "+c.want, func() bool { return strings.Contains(field(s.live(child), c.path), c.want) })
				now := s.live(child)
				s.equal("the UID", now.GetUID(), child.GetUID())
				s.equal("the rival's label", now.GetLabels()["rival"], "kept")
				s.equal("the rival's field is kept", field(now, "spec.revisionHistoryLimit") == "7", child.GetKind() != "Service")
			}
		})
	}
}

func TestAnImmutableFieldIsNamedWithTheRemedy(t *testing.T) {
	job := func(image string) string {
		return "children: [{apiVersion: batch/v1, kind: Job, metadata: {name: j}, " +
			"spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: main, image: " + image + "}]}}}}]"
	}
	for _, manager := range []string{"", "applier"} {
		t.Run(fmt.Sprint("server-side=", manager != ""), func(t *testing.T) {
			s := echoStage(t, manager, "InPlace", "batch/v1, resource: jobs")
			parent := s.widget("w", job("a"))
			child := s.awaitExists(s.ref("batch/v1", "Job", "j"))
			s.patch(parent, "spec: {"+job("b")+"}")
			s.awaitEvent(parent, "SyncError", "spec.template", "immutable", "Recreate")
			s.equal("the Job's UID", s.live(child).GetUID(), child.GetUID())
		})
	}
}

func TestAServiceMakesWayOnlyForAValidSuccessor(t *testing.T) {
	s := echoStage(t, "", "Recreate", "v1, resource: services")
	parent := s.widget("w", "children: ["+service("web", "type: NodePort, ports: [{port: 80, nodePort: 30011}]")+"]")
	child := s.awaitExists(s.ref("v1", "Service", "web"))
	s.patch(parent, "spec: {children: ["+service("web", "type: NodePort, ports: [{port: 99999, nodePort: 30011}]")+"]}")
	s.awaitEvent(parent, "SyncError", "it is kept, since its replacement would be refused")
	s.equal("the Service's UID", s.live(child).GetUID(), child.GetUID())

	s.patch(parent, "spec: {children: ["+service("web", "type: NodePort, ports: [{port: 81, nodePort: 30011}]")+"]}")
	s.await("the successor", func() bool { return strings.Contains(field(s.live(child), "spec.ports"), "nodePort:30011 port:81") })
}
