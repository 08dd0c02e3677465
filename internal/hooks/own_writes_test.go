package hooks_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestEveryLaterCallCarriesTheReferenceWhileTheParentsWatchLags(t *testing.T) {
	for name, hooks := range map[string]string{"plain": syncHook, "just after the finalizer was added": bothHooks} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			var outside minter
			lag := sync.OnceValue(func() func() { return s.wire.HoldWatches("widgets") })
			s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/widgets/") {
					lag()
				}
				return send()
			})
			s.answer(func(c *call) any {
				return dict{"status": dict{"ref": outside.ref(c)}, "children": []any{configMap("child", "a")}}
			})
			s.composite(ofWidgets, withMaps, hooks)
			parent := s.widget("w", "")
			child := s.awaitExists(s.mapRef("child"))
			for i := range 3 {
				nudge := fmt.Sprint("n", i)
				s.patch(child, "data: {nudge: "+nudge+"}")
				s.awaitCalls(1, func(c *call) bool { return field(c.Children[configMapsV1]["child"], "data.nudge") == nudge })
			}
			lag()()
			for _, c := range s.calls()[1:] {
				s.equal("the reference in a later call", field(c.Parent, "status.ref"), "ref-1")
			}
			s.equal("references", outside.count(), 1)
			s.equal("the stored reference", field(s.live(parent), "status.ref"), "ref-1")
		})
	}
}

func TestCallsSeeCreatedUpdatedAndDeletedChildrenWhileTheirWatchLags(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		if value := field(c.Parent, "spec.value"); value != "" {
			return dict{"children": []any{configMap("child", value)}}
		}
		return dict{}
	})
	s.composite(ofWidgets, withMaps, syncHook)
	parent := s.widget("w", "")
	s.awaitField(parent, "status.observedGeneration", "1")
	defer s.wire.HoldWatches("configmaps")()
	for i, value := range []string{"a", "b", ""} {
		s.patch(parent, fmt.Sprintf("spec: {value: %q}", value))
		next := s.awaitCalls(1, func(c *call) bool { return field(c.Parent, "status.observedGeneration") == fmt.Sprint(i+2) })[0]
		s.equal("the child in the next call", field(next.Children[configMapsV1]["child"], "data.value"), value)
	}
	s.equal("writes of the child", len(s.wire.Writes("/configmaps")), 3)
}

func TestAnEditDuringTheCallAndTheAnswerBothSurvive(t *testing.T) {
	s := newStage(t)
	var outside minter
	var edit sync.Once
	s.answer(func(c *call) any {
		edit.Do(func() {
			s.patch(c.Parent, "{metadata: {labels: {edited: 'yes'}}, spec: {size: 2}}")
			s.patch(c.Parent, "status: {theirs: kept}")
		})
		status := dict{"ref": outside.ref(c)}
		if theirs := field(c.Parent, "status.theirs"); theirs != "" {
			status["theirs"] = theirs
		}
		return dict{"status": status, "labels": dict{"decorated": "yes"}, "attachments": []any{configMap("attached", "a")}}
	})
	s.decorator("resources: [{"+widgets+"}]", "attachments: "+inPlaceMaps, syncHook)
	s.widget("w", "")
	second := s.awaitCalls(2)[1]
	s.equal("labels", second.Parent.GetLabels(), map[string]string{"test": s.name, "edited": "yes", "decorated": "yes"})
	s.equal("spec.size", field(second.Parent, "spec.size"), "2")
	s.equal("status", second.Parent.Object["status"], dict{"ref": "ref-1", "theirs": "kept"})
	s.equal("attachments", sortedKeys(second.Children[configMapsV1]), []string{"attached"})
	s.equal("references", outside.count(), 1)
}

// resetStream lets a request take effect, and then breaks the body of its reply.
func resetStream(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	resp, err := send()
	if err == nil {
		_ = resp.Body.Close()
		resp.Body = io.NopCloser(iotest.ErrReader(http2.StreamError{Code: http2.ErrCodeInternal}))
	}
	return resp, err
}

func TestALostStatusWriteIsSettledBeforeTheNextCall(t *testing.T) {
	for name, fault := range map[string]kubetest.Fault{
		"reply": kubetest.LoseReply, "request": kubetest.LoseRequest, "stream": resetStream,
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			var outside minter
			var failures atomic.Int32
			s.answer(func(c *call) any {
				s.wire.HoldWatches("widgets")
				return dict{"status": dict{"ref": outside.ref(c)}, "children": []any{configMap("child", "a")}}
			})
			// For longer than one sync keeps trying.
			s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/status") && failures.Add(1) < 9 {
					return fault(req, send)
				}
				return send()
			})
			s.composite(ofWidgets, withMaps, syncHook)
			s.widget("w", "")
			s.equal("the reference in the second call", field(s.awaitCalls(2)[1].Parent, "status.ref"), "ref-1")
		})
	}
}

func TestAChildWhoseReplyWasLostIsInTheNextCall(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any {
		s.wire.HoldWatches("configmaps")
		return dict{"children": []any{configMap("child", "a")}}
	})
	// The read that follows at once fails too, so only the next sync can settle it.
	s.wire.Once(http.MethodPost, "/configmaps", func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/configmaps/child") && len(s.stored()) < 2 {
				return nil, errors.New("unreachable") // the client would retry a reset by itself
			}
			return send()
		})
		return kubetest.LoseReply(req, send)
	})
	s.composite(ofWidgets, withMaps, syncHook)
	s.widget("w", "")
	s.equal("children", sortedKeys(s.awaitCalls(2)[1].Children[configMapsV1]), []string{"child"})
}

func TestARestartReadsEachParentLiveAndLaterSyncsReadNothing(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{"children": []any{configMap("child", "a")}} })
	s.controller("CompositeController", "", ofWidgets, withMaps, syncHook, everySecond)
	parent := s.widget("w", "")
	var reads atomic.Int32
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/namespaces/"+s.name) && reads.Add(1) == 1 {
			// The last write of an earlier process lands after our list.
			s.wire.HoldWatches("widgets")
			s.patch(parent, "status: {ref: late}")
		}
		return send()
	})
	s.start()
	s.equal("the reference in the first call", field(s.awaitCalls(1)[0].Parent, "status.ref"), "late")
	s.awaitCalls(4)
	s.equal("reads", reads.Load(), int32(1))
}

func TestAnAnswerNeverLandsOnANamesake(t *testing.T) {
	s := newStage(t)
	replaced := make(chan struct{})
	s.answer(func(c *call) any {
		if field(c.Parent, "spec.which") == "first" {
			<-replaced
			return dict{"status": dict{"from": "first"}, "labels": dict{"from": "first"}}
		}
		return dict{}
	})
	s.decorator("resources: [{"+widgets+"}]", syncHook)
	first := s.widget("w", "which: first")
	s.awaitCalls(1)
	s.remove(first)
	second := s.widget("w", "which: second")
	close(replaced)
	s.awaitCalls(1, about(second))
	s.equal("the namesake's version", s.live(second).GetResourceVersion(), second.GetResourceVersion())
}

func TestAnAnswerAboutAnEditedParentDeletesNothing(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		if field(c.Parent, "spec.empty") == "true" {
			s.wire.HoldWatches("widgets")
			s.patch(c.Parent, "spec: {empty: false}")
			return dict{}
		}
		return dict{"children": []any{configMap("child", "a")}}
	})
	s.composite(ofWidgets, withMaps, syncHook)
	parent := s.widget("w", "")
	child := s.awaitExists(s.mapRef("child"))
	s.patch(parent, "spec: {empty: true}")
	s.awaitField(parent, "status.observedGeneration", "3")
	s.equal("the child's UID", s.live(child).GetUID(), child.GetUID())
}

func TestStoppingWaitsForTheAnswerAndWritesIt(t *testing.T) {
	s := newStage(t)
	var outside minter
	proceed := make(chan struct{})
	s.answer(func(c *call) any {
		<-proceed
		return dict{"status": dict{"ref": outside.ref(c)}}
	})
	controller := s.composite(ofWidgets, syncHook)
	s.widget("w", "")
	s.awaitCalls(1)
	s.patch(controller, "spec: {resyncPeriodSeconds: 600}")
	s.awaitEvent(controller, "Stopping")
	close(proceed)
	next := s.awaitCalls(2)[1]
	s.equal("the controller in the next call", field(next.Controller, "spec.resyncPeriodSeconds"), "600")
	s.equal("the reference in the next call", field(next.Parent, "status.ref"), "ref-1")
}

func TestAnUnwrittenAnswerOutlastsItsController(t *testing.T) {
	s := newStage(t)
	var outside minter
	s.answer(func(c *call) any { return dict{"status": dict{"ref": outside.ref(c)}} })
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/status") {
			return serverError(req, "etcd is away")
		}
		return send()
	})
	controller := s.composite(ofWidgets, syncHook)
	parent := s.widget("w", "")
	s.awaitEvent(parent, "etcd is away")
	s.patch(controller, "spec: {resyncPeriodSeconds: 600}")
	s.awaitEvent(controller, "Stopped")
	s.wire.Set(nil)
	s.equal("the reference in the next call", field(s.awaitCalls(2)[1].Parent, "status.ref"), "ref-1")
}

func TestTheUnwrittenHalfOfAnAnswerOutlastsItsController(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{"status": dict{"ref": "one"}, "labels": dict{"ref": "one"}} })
	var away atomic.Bool
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		switch {
		case strings.HasSuffix(req.URL.Path, "/w/status") && !away.Swap(true):
			return kubetest.LoseReply(req, send)
		case strings.Contains(req.URL.Path, "/widgets/w") && away.Load():
			return serverError(req, "etcd is away")
		}
		return send()
	})
	controller := s.decorator("resources: [{"+widgets+"}]", syncHook)
	s.awaitEvent(s.widget("w", ""), "etcd is away")
	s.patch(controller, "spec: {resyncPeriodSeconds: 600}")
	s.awaitEvent(controller, "Stopped")
	s.wire.Set(nil)
	s.equal("the label in the next call", s.awaitCalls(2)[1].Parent.GetLabels()["ref"], "one")
}

func TestA404AboutAParentThatExistsIsReported(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{} })
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/status") {
			req.URL.Path += "-gone"
		}
		return send()
	})
	s.composite(ofWidgets, syncHook)
	s.awaitEvent(s.widget("w", ""), "SyncError", "404", "status subresource")
}
