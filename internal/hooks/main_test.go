package hooks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

type (
	object = unstructured.Unstructured
	dict   = map[string]any
)

var must = kubetest.Must

const anything = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

func crd(kind, scope, schema string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.test.example},
spec: {group: test.example, scope: %[3]s, names: {kind: %[2]s, plural: %[1]ss}, versions: [
  {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: %[4]s}},
  {name: v2, served: true, storage: false, subresources: {status: {}}, schema: {openAPIV3Schema: %[4]s}}]}}`, strings.ToLower(kind), kind,
		scope, schema)
}

var installKinds sync.Once

// stage is one engine, one controller and its hook. All three, and a namespace, share a name; the engine serves only
// controllers, and the controller only parents, that carry it as the label "test".
type stage struct {
	*testing.T
	name    string
	cp      *localkube.ControlPlane
	user    client.Client
	wire    *kubetest.Wire
	dryRuns kubetest.Wire
	url     string
	opts    hooks.Options
	// stop ends the engine and waits for it.
	stop func()

	mu       sync.Mutex
	logic    func(*call) any
	log      []*call
	inFlight map[types.UID]bool
}

// call is one request to the hook.
type call struct {
	Path        string
	Header      http.Header
	Keys        []string
	Parent      *object
	Object      *object
	Controller  *object
	Children    map[string]map[string]*object
	Attachments map[string]map[string]*object
	Related     map[string]map[string]*object
	Finalizing  bool
	Claim       *protocol.Claim
}

// newStage returns a stage whose engine has not started.
func newStage(t *testing.T) *stage {
	t.Parallel()
	cp := kubetest.Shared(t, "only")
	s := &stage{
		T: t, name: kubetest.Name("t"), cp: cp, user: kubetest.Client(t, cp), wire: &kubetest.Wire{}, inFlight: map[types.UID]bool{},
	}
	installKinds.Do(func() {
		admin, err := guard.New(cp.Config(), scheme.All, "test")
		must(t, err)
		kinds := map[string]string{
			"widgets": crd("Widget", "Namespaced", anything), "parts": crd("Part", "Namespaced", anything),
			"gadgets": crd("Gadget", "Cluster", anything),
			"stricts": crd("Strict", "Namespaced",
				"{type: object, properties: {status: {type: object, properties: {kept: {type: string}}}}}"),
		}
		for _, manifest := range kinds {
			must(t, admin.Install(t.Context(), kubetest.Object(t, manifest)))
		}
		for plural := range kinds {
			must(t, admin.AwaitCRD(t.Context(), plural+".test.example"))
		}
		ctx, ready := context.WithCancel(t.Context())
		must(t, hooks.Run(ctx, cp.Config(), hooks.Options{OnReady: ready}))
	})
	s.namespace("")
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url, s.opts.Selector = server.URL, labels.SelectorFromSet(labels.Set{"test": s.name})
	return s
}

func (s *stage) namespace(suffix string) string {
	must(s, s.user.Create(s.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name + suffix}}))
	return s.name + suffix
}

// start runs an engine. Call it again after stop for a restart.
func (s *stage) start() {
	ctx, cancel := context.WithCancel(context.Background())
	done, opts, cfg := make(chan error, 1), s.opts, s.wire.Config(s.cp.Config())
	cfg.Wrap(s.noteDryRuns)
	go func() { done <- hooks.Run(ctx, cfg, opts) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(s.stop)
}

// answer sets the hook's logic. It returns a value to send as JSON, or an http.HandlerFunc.
func (s *stage) answer(logic func(*call) any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logic = logic
}

func (s *stage) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	c, keys := &call{}, dict{}
	if json.Unmarshal(body, c) != nil || json.Unmarshal(body, &keys) != nil {
		s.Errorf("the request is not JSON: %s", body)
		return
	}
	c.Path, c.Header, c.Keys = req.URL.Path, req.Header, sortedKeys(keys)
	if c.Object != nil {
		c.Parent, c.Children = c.Object, c.Attachments
	}
	s.mu.Lock()
	if s.inFlight[c.Parent.GetUID()] {
		s.Errorf("two calls for %s overlap", c.Parent.GetName())
	}
	s.inFlight[c.Parent.GetUID()], s.log = true, append(s.log, c)
	logic := s.logic
	s.mu.Unlock()
	answer := logic(c)
	s.mu.Lock()
	delete(s.inFlight, c.Parent.GetUID())
	s.mu.Unlock()
	if handler, raw := answer.(http.HandlerFunc); raw {
		handler(w, req)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// calls returns the calls so far that pass every filter.
func (s *stage) calls(filters ...func(*call) bool) []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.log), func(c *call) bool {
		return slices.ContainsFunc(filters, func(f func(*call) bool) bool { return !f(c) })
	})
}

func about(parent *object) func(*call) bool {
	return func(c *call) bool { return c.Parent.GetUID() == parent.GetUID() }
}
func finalizing(c *call) bool { return c.Finalizing }

func (s *stage) awaitCalls(n int, filters ...func(*call) bool) []*call {
	s.Helper()
	s.await(fmt.Sprint(n, " such calls"), func() bool { return len(s.calls(filters...)) >= n })
	return s.calls(filters...)
}

// awaitMoreCalls waits until a whole sync has begun and ended, for a controller that resyncs.
func (s *stage) awaitMoreCalls(parent *object) {
	s.Helper()
	s.awaitCalls(len(s.calls(about(parent)))+2, about(parent))
}

func (s *stage) await(what string, done func() bool) {
	s.Helper()
	kubetest.Eventually(s, func() error {
		if !done() {
			return fmt.Errorf("waiting for %s; events: %q", what, s.events(nil))
		}
		return nil
	})
}

// parse reads YAML in which $NAME and $URL stand for the stage's.
func (s *stage) parse(text string) dict {
	s.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.NewReplacer("$NAME", s.name, "$URL", s.url).Replace(text)))
	var value dict
	if err != nil || kjson.Unmarshal(data, &value) != nil {
		s.Errorf("%v in %s", err, text)
	}
	return value
}

func (s *stage) create(manifest string) *object {
	s.Helper()
	obj := &object{Object: s.parse(manifest)}
	must(s, s.user.Create(s.Context(), obj))
	return obj
}

const (
	syncHook     = "hooks: {sync: {webhook: {url: $URL/sync}}}"
	bothHooks    = "hooks: {sync: {webhook: {url: $URL/sync}}, finalize: {webhook: {url: $URL/finalize}}}"
	ours         = "labelSelector: {matchLabels: {test: $NAME}}"
	widgets      = "apiVersion: test.example/v1, resource: widgets, " + ours
	everySecond  = "resyncPeriodSeconds: 1"
	ofWidgets    = "generateSelector: true, parentResource: {" + widgets + "}"
	inPlaceMaps  = "[{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}]"
	withMaps     = "childResources: " + inPlaceMaps
	configMapsV1 = "ConfigMap.v1"
)

func (s *stage) controller(kind, annotations string, spec ...string) *object {
	s.Helper()
	return s.create(fmt.Sprintf("{apiVersion: metacontroller.k8s.io/v1alpha1, kind: %s, metadata: {name: $NAME, labels: {test: $NAME}, "+
		"annotations: {%s}}, spec: {%s}}",
		kind, annotations, strings.Join(spec, ", ")))
}

// composite starts the engine with a CompositeController of that spec.
func (s *stage) composite(spec ...string) *object {
	s.Helper()
	s.start()
	return s.controller("CompositeController", "", spec...)
}

func (s *stage) decorator(spec ...string) *object {
	s.Helper()
	s.start()
	return s.controller("DecoratorController", "", spec...)
}

func (s *stage) widget(name, spec string) *object { return s.widgetIn(s.name, name, spec) }

func (s *stage) widgetIn(namespace, name, spec string) *object {
	s.Helper()
	return s.create(fmt.Sprintf("{apiVersion: test.example/v1, kind: Widget, metadata: {namespace: %s, name: %s, labels: {test: "+
		"$NAME}}, spec: {%s}}", namespace, name, spec))
}

func configMap(name, value string) dict {
	return dict{"apiVersion": "v1", "kind": "ConfigMap", "metadata": dict{"name": name}, "data": dict{"value": value}}
}

// ref names an object in the stage's namespace.
func (s *stage) ref(apiVersion, kind, name string) *object {
	return &object{Object: dict{"apiVersion": apiVersion, "kind": kind, "metadata": dict{"namespace": s.name, "name": name}}}
}

func (s *stage) mapRef(name string) *object { return s.ref("v1", "ConfigMap", name) }

// live returns whatever has obj's name now, or nil.
func (s *stage) live(obj *object) *object {
	s.Helper()
	live := obj.DeepCopy()
	err := s.user.Get(s.Context(), client.ObjectKeyFromObject(obj), live)
	if must(s, client.IgnoreNotFound(err)); err != nil {
		return nil
	}
	return live
}

// field returns the value at a dot-separated path as text, or nothing.
func field(obj *object, path string) string {
	if obj == nil {
		return ""
	}
	if value, found, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...); found {
		return fmt.Sprint(value)
	}
	return ""
}

func (s *stage) awaitField(obj *object, path, want string) (live *object) {
	s.Helper()
	s.await(fmt.Sprintf("%s of %s to be %q", path, obj.GetName(), want), func() bool {
		live = s.live(obj)
		return live != nil && field(live, path) == want
	})
	return live
}

func (s *stage) awaitExists(obj *object) (live *object) {
	s.Helper()
	s.await(obj.GetName()+" to exist", func() bool { live = s.live(obj); return live != nil })
	return live
}

func (s *stage) awaitGone(obj *object) {
	s.Helper()
	s.await(obj.GetName()+" to go", func() bool { return s.live(obj) == nil })
}

// patch is safe to call from a hook.
func (s *stage) patch(obj *object, change string) {
	s.Helper()
	parsed := s.parse(change)
	data, _ := json.Marshal(parsed)
	var err error
	if _, status := parsed["status"]; status {
		err = s.user.Status().Patch(s.Context(), obj.DeepCopy(), client.RawPatch(types.MergePatchType, data))
	} else {
		err = s.user.Patch(s.Context(), obj.DeepCopy(), client.RawPatch(types.MergePatchType, data))
	}
	if err != nil {
		s.Errorf("patch %s: %v", obj.GetName(), err)
	}
}

func (s *stage) remove(obj *object, opts ...client.DeleteOption) {
	s.Helper()
	must(s, s.user.Delete(s.Context(), obj.DeepCopy(), opts...))
}

// events returns "reason: message" for the Events about obj, or for all of the stage's warnings.
func (s *stage) events(obj *object) (found []string) {
	var list corev1.EventList
	filter := client.MatchingFields{"type": corev1.EventTypeWarning}
	if obj != nil {
		filter = client.MatchingFields{"involvedObject.uid": string(obj.GetUID())}
	}
	must(s, s.user.List(s.Context(), &list, filter))
	for _, e := range list.Items {
		if obj != nil || e.Namespace == s.name || e.InvolvedObject.Name == s.name {
			found = append(found, e.Reason+": "+e.Message)
		}
	}
	return found
}

func (s *stage) awaitEvent(obj *object, parts ...string) {
	s.Helper()
	s.await(fmt.Sprintf("an Event about %s with %q", obj.GetName(), parts), func() bool {
		return slices.ContainsFunc(s.events(obj), func(event string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event, part) })
		})
	})
}

// stored returns the engine's writes in the stage's namespace so far, without Events and dry runs.
func (s *stage) stored() []string {
	writes := append([]string{}, s.wire.Writes("/namespaces/"+s.name+"/")...)
	for _, dryRun := range s.dryRuns.Writes() {
		if i := slices.Index(writes, dryRun); i >= 0 {
			writes = slices.Delete(writes, i, i+1)
		}
	}
	return slices.DeleteFunc(writes, func(w string) bool { return strings.HasSuffix(w, "/events") })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// noteDryRuns sends them across a wire of their own too.
func (s *stage) noteDryRuns(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Query().Has("dryRun") {
			return s.dryRuns.Transport(next).RoundTrip(req)
		}
		return next.RoundTrip(req)
	})
}

func (s *stage) equal(what string, got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func sortedKeys[V any](m map[string]V) []string {
	keys := []string{}
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func condition(obj *object, conditionType string) dict {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, c := range conditions {
		if c.(dict)["type"] == conditionType {
			return c.(dict)
		}
	}
	return nil
}

// minter is a hook's outside world: it makes a new reference whenever a parent's status has none.
type minter struct {
	mu     sync.Mutex
	minted int
}

func (m *minter) ref(c *call) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ref := field(c.Parent, "status.ref"); ref != "" {
		return ref
	}
	m.minted++
	return fmt.Sprint("ref-", m.minted)
}

func (m *minter) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.minted
}
