package hooks_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestAnIdleResyncIsOneCallAndNoWrite(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any {
		return dict{"status": dict{"kept": "a", "pruned": "b"}, "children": []any{configMap("child", "a")}}
	})
	began := time.Now()
	s.composite("generateSelector: true, parentResource: {apiVersion: test.example/v1, resource: stricts, "+ours+"}", withMaps, syncHook,
		everySecond)
	parent := s.create("{apiVersion: test.example/v1, kind: Strict, metadata: {namespace: $NAME, name: w, labels: {test: $NAME}}}")
	s.awaitField(parent, "status.kept", "a")
	calls := len(s.awaitCalls(7))
	// A slow machine only makes this easier to meet.
	if periods := int(time.Since(began) / time.Second); calls > 2+periods {
		t.Errorf("%d calls in %d periods", calls, periods)
	}
	s.equal("writes", len(s.stored()), 2)
}

func TestAChangedChildsParentIsServedAheadOfAResync(t *testing.T) {
	const parents = 1000
	s := newStage(t)
	var creators errgroup.Group
	creators.SetLimit(8)
	for i := range parents {
		creators.Go(func() error {
			parent := s.ref("test.example/v1", "Part", fmt.Sprint("p", i))
			parent.SetLabels(map[string]string{"test": s.name})
			return s.user.Create(s.Context(), parent)
		})
	}
	must(t, creators.Wait())
	var armed atomic.Bool
	paused, proceed := make(chan struct{}), make(chan struct{})
	s.answer(func(c *call) any {
		if c.Parent.GetName() == "p0" {
			return dict{"attachments": []any{configMap("child", "a")}}
		}
		if armed.CompareAndSwap(true, false) {
			close(paused)
			<-proceed
		}
		return dict{}
	})
	s.opts.Workers = 1
	s.decorator("resources: [{apiVersion: test.example/v1, resource: parts, "+ours+"}]", "attachments: "+inPlaceMaps, syncHook, everySecond)
	child := s.awaitExists(s.mapRef("child"))
	s.awaitCalls(2, func(c *call) bool { return c.Parent.GetName() == "p0" })
	// A second controller shares the watch, so its call shows that the change has arrived.
	s.create("{apiVersion: metacontroller.k8s.io/v1alpha1, kind: DecoratorController, metadata: {name: $NAME-witness, labels: {test: " +
		"$NAME}}, spec: {" +
		"resources: [{apiVersion: v1, resource: configmaps, labelSelector: {matchLabels: {changed: $NAME}}}], " + syncHook + "}}")
	for range 3 {
		paused, proceed = make(chan struct{}), make(chan struct{})
		armed.Store(true)
		<-paused
		mark := fmt.Sprint("m", len(s.calls()))
		s.patch(child, "{metadata: {labels: {changed: $NAME}}, data: {mark: "+mark+"}}")
		s.awaitCalls(1, func(c *call) bool { return field(c.Parent, "data.mark") == mark })
		before := len(s.calls())
		close(proceed)
		resyncing := s.awaitCalls(before + 1)[before:]
		s.equal("the parent served next", resyncing[0].Parent.GetName(), "p0")
	}
}

// alteredChildren are each stored differently from how they are sent.
const alteredChildren = `children:
- {apiVersion: v1, kind: Secret, metadata: {name: plain, creationTimestamp: null, labels: {}}, stringData: {password: hunter2}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: empty}, rules: []}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: defaulted}
  spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: injected}
  spec:
    hostNetwork: false
    tolerations: [{key: gpu, operator: Exists}]
    containers:
    - {name: main, image: a, resources: {limits: {cpu: 0.5, memory: 1024Mi}}, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}
- {apiVersion: test.example/v1, kind: Part, metadata: {name: amended}, spec: {args: [ours]}}
`

// amendOnCreate plays an admission web hook that acts on creation only.
func amendOnCreate(req *http.Request) {
	creates := req.Method == http.MethodPost || req.Method == http.MethodPatch
	if !creates || !strings.Contains(req.URL.Path, "/parts") {
		return
	}
	body := readBody(req)
	// An apply that creates names only its owner's UID.
	if req.Method == http.MethodPost || strings.Count(body, `"uid":`) == 1 {
		body = strings.Replace(body, `"args":["ours"]`, `"args":["ours","injected"]`, 1)
	}
	setBody(req, body)
}

func TestWhatTheServerAltersCausesNoUpdateOrRecreate(t *testing.T) {
	for _, manager := range []string{"", "metacontroller"} {
		for _, method := range []string{"InPlace", "Recreate"} {
			t.Run(fmt.Sprintf("%s server-side=%t", method, manager != ""), func(t *testing.T) {
				s := newStage(t)
				s.opts.ServerSideManager = manager
				s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
					amendOnCreate(req)
					return send()
				})
				var kinds []string
				for _, kind := range []string{
					"v1, resource: secrets", "v1, resource: pods", "rbac.authorization.k8s.io/v1, resource: roles",
					"networking.k8s.io/v1, resource: networkpolicies", "test.example/v1, resource: parts",
				} {
					kinds = append(kinds, fmt.Sprintf("{apiVersion: %s, updateStrategy: {method: %s}}", kind, method))
				}
				s.awaitExists(s.ref("v1", "ServiceAccount", "default"))
				s.answer(func(*call) any { return s.parse(alteredChildren) })
				s.composite(ofWidgets, syncHook, everySecond, "childResources: ["+strings.Join(kinds, ", ")+"]")
				parent := s.widget("w", "")
				s.awaitField(parent, "status.observedGeneration", "1")
				s.awaitMoreCalls(parent)
				s.equal("the amended child", field(s.live(s.ref("test.example/v1", "Part", "amended")), "spec.args"), "[ours injected]")
				s.equal("dry runs while the engine remembers", len(s.dryRuns.Writes()), 0)

				s.stop()
				s.start()
				s.awaitMoreCalls(parent)
				asked := len(s.dryRuns.Writes())
				s.awaitMoreCalls(parent)
				s.equal("dry runs once it remembers again", len(s.dryRuns.Writes()), asked)
				if writes := s.stored(); len(writes) != 6 {
					t.Fatalf("want five children and a status, got %q", writes)
				}

				// Real drift in the same places is still repaired.
				secret, part := s.ref("v1", "Secret", "plain"), s.ref("test.example/v1", "Part", "amended")
				s.patch(secret, "stringData: {password: changed}")
				s.patch(part, "spec: {args: [ours, rival]}")
				s.awaitField(secret, "data.password", "aHVudGVyMg==")
				s.await("the repair", func() bool {
					args := field(s.live(part), "spec.args")
					return args != "" && !strings.Contains(args, "rival")
				})
			})
		}
	}
}

func TestAHookThatEchoesItsChildrenConverges(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		if child := c.Children[configMapsV1]["child"]; child != nil {
			return dict{"children": []any{child}}
		}
		return dict{"children": []any{configMap("child", "a")}}
	})
	s.composite(ofWidgets, syncHook, everySecond,
		"childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: Recreate}}]")
	parent := s.widget("w", "")
	child := s.awaitExists(s.mapRef("child"))
	s.awaitMoreCalls(parent)
	s.wire.Forget()
	s.awaitMoreCalls(parent)
	s.equal("writes", s.stored(), []string{})
	s.equal("the child's UID", s.live(child).GetUID(), child.GetUID())
}

func TestIgnoreStatusChanges(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{} })
	s.opts.Workers = 1
	s.decorator("resources: [{"+widgets+", ignoreStatusChanges: true}]", syncHook)
	parent := s.widget("w", "")
	s.awaitCalls(1)
	s.patch(parent, "status: {phase: ignored}")
	s.awaitCalls(1, about(s.widget("later", "")))
	s.equal("calls after a change of status", len(s.calls(about(parent))), 1)
	s.patch(parent, "metadata: {annotations: {a: b}}")
	s.awaitCalls(2, about(parent))
}

func TestResyncAfterSecondsAsksForOneMoreCall(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any {
		if len(s.calls()) < 3 {
			return dict{"resyncAfterSeconds": 0.2}
		}
		return dict{}
	})
	s.decorator("resources: [{"+widgets+"}]", syncHook)
	began := time.Now()
	s.widget("w", "")
	s.awaitCalls(3)
	if waited := time.Since(began); waited < 400*time.Millisecond {
		t.Errorf("three calls within %s", waited)
	}
}

func readBody(req *http.Request) string {
	body, _ := io.ReadAll(req.Body)
	return string(body)
}

func setBody(req *http.Request, body string) {
	req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
}
