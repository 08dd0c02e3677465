package hooks_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
)

func raw(code int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func TestABadAnswerFailsOneParentChangesNoChildAndSaysWhy(t *testing.T) {
	s := newStage(t)
	const newChild = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unwanted"}}`
	bad := map[string]struct {
		answer http.HandlerFunc
		why    string
	}{
		"null-child": {raw(200, `{"children": [`+newChild+`, null]}`), "children[1] is null"},
		"not-json":   {raw(200, `{hunter2`), "not JSON from byte"},
		"html":       {raw(200, `<html>hunter2`), "not a JSON object"},
		"bare-null":  {raw(200, `null`), "not a JSON object"},
		"nameless":   {raw(200, `{"children": [{"apiVersion": "v1", "kind": "ConfigMap"}]}`), "needs a metadata.name"},
		"mistyped":   {raw(200, `{"children": {}}`), "children cannot take this object"},
		"unknown":    {raw(200, `{"chidren": []}`), `unknown field "chidren"`},
		"mislabel": {
			raw(200, `{"children": [`+strings.Replace(newChild, `"name"`, `"labels": {"controller-uid": "x"}, "name"`, 1)+`]}`),
			"do not match the parent's selector",
		},
		"misspelt":  {raw(200, `{"children": [`+strings.Replace(newChild, "ConfigMap", "Configmapp", 1)+`]}`), "no child is deleted"},
		"deep":      {raw(200, `{"status": `+strings.Repeat(`{"a":`, 200)+"1"+strings.Repeat("}", 201)), "nested deeper"},
		"oversized": {raw(200, "{"+strings.Repeat(" ", protocol.MaxBytes)+"}"), "larger than the limit"},
		"created":   {raw(201, `{}`), "201 Created"},
		"crashed":   {raw(500, `password=hunter2`), "500 Internal Server Error"},
		"unasked":   {raw(304, ``), "304 Not Modified"},
		"slow":      {func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }, "no complete answer within 3s"},
	}
	s.answer(func(c *call) any {
		if field(c.Parent, "spec.broken") == "true" {
			return bad[c.Parent.GetName()].answer
		}
		return dict{"children": []any{configMap(c.Parent.GetName(), "a")}}
	})
	s.composite(ofWidgets, withMaps, "hooks: {sync: {version: v2, webhook: {url: '$URL/sync?token=hunter2', timeout: 3s}}}")
	for name, c := range bad {
		parent := s.widget(name, "")
		child := s.awaitExists(s.mapRef(name))
		s.patch(parent, "spec: {broken: true}")
		s.awaitEvent(parent, "SyncError", c.why)
		s.awaitExists(s.mapRef(s.widget("after-"+name, "").GetName()))
		s.equal("the version of the child of "+name, field(s.live(child), "metadata.resourceVersion"), child.GetResourceVersion())
		s.patch(parent, "spec: {broken: false}")
		s.awaitField(parent, "status.observedGeneration", "3")
	}
	s.equal("a child of a refused answer exists", s.live(s.mapRef("unwanted")) != nil, false)
	s.equal("Events quote a secret", strings.Contains(fmt.Sprint(s.events(nil)), "hunter2"), false)
}

func TestARefusedSecretIsNotQuotedAndTheStatusIsStillWritten(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any {
		return s.parse("{status: {ref: kept}, children: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {'hunter2 !': " +
			"x}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: next}}]}")
	})
	s.composite(ofWidgets, syncHook, "childResources: [{apiVersion: v1, resource: secrets}, {apiVersion: v1, resource: configmaps}]")
	parent := s.widget("w", "")
	s.awaitEvent(parent, "create Secret "+s.name+"/s", "422 Invalid")
	s.equal("Events quote the Secret", strings.Contains(fmt.Sprint(s.events(parent)), "hunter2"), false)
	s.equal("the reference", field(s.live(parent), "status.ref"), "kept")
	s.awaitExists(s.mapRef("next"))
}

func TestA429IsFollowedByAPauseAndNoEvent(t *testing.T) {
	for name, c := range map[string]struct {
		header []string
		least  time.Duration
	}{"without Retry-After": {nil, 3 * time.Second}, "with it": {[]string{"Retry-After", "2"}, 4 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.answer(func(*call) any { return raw(http.StatusTooManyRequests, "", c.header...) })
			s.composite(ofWidgets, bothHooks, everySecond)
			began := time.Now()
			parent := s.widget("w", "")
			s.awaitCalls(3)
			if waited := time.Since(began); waited < c.least {
				t.Errorf("three calls within %s", waited)
			}
			s.equal("Events", len(s.events(parent)), 0)
		})
	}
}

func TestAControllerStartsWhenItsKindAppears(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{} })
	controller := s.composite("generateSelector: true, parentResource: {apiVersion: test.example/v1, resource: latecomers}", syncHook)
	s.awaitEvent(controller, "CreateError", `"latecomers"`, "is not served")
	s.create(crd("Latecomer", "Namespaced", anything))
	s.awaitEvent(controller, "Started")
	s.awaitField(s.create("{apiVersion: test.example/v1, kind: Latecomer, metadata: {namespace: $NAME, name: w}}"),
		"status.observedGeneration", "1")
}

func TestAControllerThatCannotStartSaysWhy(t *testing.T) {
	s := newStage(t)
	s.start()
	for why, c := range map[string]struct{ annotations, spec string }{
		"needs a sync or a finalize hook": {"", ofWidgets},
		"needs a url":                     {"", ofWidgets + ", hooks: {sync: {webhook: {}}}"},
		"is not a custom resource":        {"", "parentResource: {apiVersion: v1, resource: services}, " + syncHook},
		"no namespace for ControllerRevisions": {"", "parentResource: {apiVersion: test.example/v1, resource: gadgets}, " + syncHook +
			", childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: RollingInPlace}}]"},
		"must be a CEL expression": {"fairlead.io/claim: 'parent.'", ofWidgets + ", " + syncHook},
		"it gives int":             {"fairlead.io/claim: '1 + 1'", ofWidgets + ", " + syncHook},
		"use exclusive or shared":  {"fairlead.io/claim: parent.spec.key, fairlead.io/claim-mode: both", ofWidgets + ", " + syncHook},
	} {
		controller := s.controller("CompositeController", c.annotations, c.spec)
		s.awaitEvent(controller, "CreateError", why)
		s.remove(controller)
		s.awaitGone(controller)
	}
}

func TestAnEtagReplaysTheAnswerForTheSameParentOnly(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		if c.Header.Get("If-None-Match") == `"one"` {
			return raw(http.StatusNotModified, "")
		}
		return raw(http.StatusOK, `{"children": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "child"}}]}`, "ETag",
			`"one"`)
	})
	s.composite(ofWidgets, withMaps, "hooks: {sync: {webhook: {url: $URL/sync, etag: {enabled: true, cacheTimeoutSeconds: 600}}}}")
	parent := s.widget("w", "")
	s.equal("the second call's etag", s.awaitCalls(2)[1].Header.Get("If-None-Match"), `"one"`)
	s.remove(s.mapRef("child"))
	s.awaitExists(s.mapRef("child"))
	s.remove(parent)
	s.equal("a namesake's etag", s.awaitCalls(1, about(s.widget("w", "")))[0].Header.Get("If-None-Match"), "")
}
