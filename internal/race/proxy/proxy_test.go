package proxy_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/internal/race/proxy"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

var encodings = map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf}

// tap is a proxy that records writes, and asks the test about each event.
type tap struct {
	config   *rest.Config
	verdicts chan bool
	mu       sync.Mutex
	writes   []string
}

func newTap(t *testing.T, contentType string) *tap {
	plane := kubetest.Shared(t, "proxy")
	upstream, err := proxy.NewUpstream(plane.Config())
	kubetest.Must(t, err)
	tap := &tap{verdicts: make(chan bool, 8)}
	p, err := proxy.Start(upstream, proxy.Hooks{
		Read:  func(string) func() { return func() {} },
		Watch: func(string) {},
		Event: func(context.Context, proxy.Event) bool { return <-tap.verdicts },
		Write: func(ctx context.Context, w *proxy.Write) *proxy.Reply {
			tap.mu.Lock()
			defer tap.mu.Unlock()
			tap.writes = append(tap.writes,
				fmt.Sprintf("%s %s %s/%s guarded=%t dry=%t", w.Verb, w.Resource, w.Namespace, w.Name, w.Guarded, w.DryRun))
			reply, _ := w.Send(ctx)
			return reply
		},
	})
	kubetest.Must(t, err)
	t.Cleanup(p.Close)
	tap.config = &rest.Config{Host: p.URL, BearerToken: plane.Token, QPS: -1}
	tap.config.CAData, tap.config.ContentType, tap.config.AcceptContentTypes = p.CA, contentType, contentType
	return tap
}

func (tap *tap) client() kubernetes.Interface { return kubernetes.NewForConfigOrDie(tap.config) }

func TestWritesAreNamedAndTheirPreconditionsSeen(t *testing.T) {
	for name, contentType := range encodings {
		t.Run(name, func(t *testing.T) {
			tap, ctx := newTap(t, contentType), t.Context()
			maps := tap.client().CoreV1().ConfigMaps("default")
			must := func(_ any, err error) { t.Helper(); kubetest.Must(t, err) }
			plain := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "x"}}
			made, err := maps.Create(ctx, plain, metav1.CreateOptions{})
			must(made, err)
			must(maps.Update(ctx, made, metav1.UpdateOptions{}))
			must(maps.Update(ctx, plain, metav1.UpdateOptions{}))
			patch := func(how types.PatchType, body string) {
				must(maps.Patch(ctx, "x", how, []byte(strings.ReplaceAll(body, "UID", string(made.UID))),
					metav1.PatchOptions{FieldManager: "test"}))
			}
			patch(types.MergePatchType, `{"data":{"a":"b"}}`)
			patch(types.JSONPatchType, `[{"op":"test","path":"/metadata/uid","value":"UID"}]`)
			patch(types.ApplyPatchType, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x, uid: UID}")
			must(nil, maps.Delete(ctx, "x", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
			must(nil, maps.Delete(ctx, "x", *metav1.NewPreconditionDeleteOptions(string(made.UID))))
			want := []string{
				"create configmaps default/x guarded=false dry=false",
				"update configmaps default/x guarded=true dry=false",
				"update configmaps default/x guarded=false dry=false",
				"patch configmaps default/x guarded=false dry=false",
				"patch configmaps default/x guarded=true dry=false",
				"apply configmaps default/x guarded=true dry=false",
				"delete configmaps default/x guarded=false dry=true",
				"delete configmaps default/x guarded=true dry=false",
			}
			if diff := cmp.Diff(want, tap.writes); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAWatchListPassesItsSnapshotAndThenAsksAboutEachEvent(t *testing.T) {
	for name, contentType := range encodings {
		t.Run(name, func(t *testing.T) {
			tap := newTap(t, contentType)
			ctx, cancel := context.WithTimeout(t.Context(), kubetest.Patience)
			defer cancel()
			maps := tap.client().CoreV1().ConfigMaps("default")
			// Large enough that the server would compress it.
			big := &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"big": strings.Repeat("x", 300<<10)},
			}
			_, err := maps.Create(ctx, big, metav1.CreateOptions{})
			kubetest.Must(t, err)
			if got, err := maps.Get(ctx, name, metav1.GetOptions{}); err != nil || got.Data["big"] != big.Data["big"] {
				t.Fatalf("the large object did not come back whole: %v", err)
			}
			w, err := maps.Watch(ctx, metav1.ListOptions{
				FieldSelector: "metadata.name=" + name, SendInitialEvents: new(true), AllowWatchBookmarks: true,
				ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			})
			kubetest.Must(t, err)
			defer w.Stop()
			next := func(want watch.EventType) runtime.Object {
				t.Helper()
				e := <-w.ResultChan()
				for e.Type == watch.Bookmark && want != watch.Bookmark {
					e = <-w.ResultChan()
				}
				if e.Type != want {
					t.Fatalf("got the event %q, want %q", e.Type, want)
				}
				return e.Object
			}
			next(watch.Added)
			next(watch.Bookmark)
			for _, step := range []string{"1", "2"} {
				big.Data["step"] = step
				_, err = maps.Update(ctx, big, metav1.UpdateOptions{})
				kubetest.Must(t, err)
			}
			tap.verdicts <- true
			if step := next(watch.Modified).(*corev1.ConfigMap).Data["step"]; step != "1" {
				t.Errorf("the first event shows step %s", step)
			}
			tap.verdicts <- false
			if err := apierrors.FromObject(next(watch.Error)); !apierrors.IsResourceExpired(err) {
				t.Errorf("got %v, want 410 Expired", err)
			}
		})
	}
}

func TestTheProxyLendsNoCredentials(t *testing.T) {
	for _, token := range []string{"", "wrong"} {
		tap := newTap(t, runtime.ContentTypeJSON)
		tap.config.BearerToken = token
		maps := tap.client().CoreV1().ConfigMaps("default")
		_, read := maps.List(t.Context(), metav1.ListOptions{})
		write := maps.Delete(t.Context(), "x", metav1.DeleteOptions{})
		if !apierrors.IsUnauthorized(read) || !apierrors.IsUnauthorized(write) {
			t.Errorf("with the token %q: read %v, write %v", token, read, write)
		}
	}
}

func TestCBORIsRefusedLoudly(t *testing.T) {
	var code int
	err := newTap(t, runtime.ContentTypeJSON).client().CoreV1().RESTClient().Get().Resource("configmaps").
		SetHeader("Accept", runtime.ContentTypeCBOR).Do(t.Context()).StatusCode(&code).Error()
	if code != http.StatusUnsupportedMediaType || !strings.Contains(fmt.Sprint(err), "CBOR") {
		t.Errorf("got %d, %v", code, err)
	}
}
