package argo

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/link"
)

func application(t interface{ Fatal(...any) }, fields string) *Object {
	app := Key{Application, "argocd", "web"}.New()
	if err := kjson.Unmarshal([]byte(fields), &app.Object); err != nil {
		t.Fatal(err)
	}
	return app
}

// Identical syncs are asked for, while indexes and reports come late or twice.
func TestEverySyncRunsOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hub, cluster := application(t, `{}`), application(t, `{}`)
		var asked, ran int
		var index link.ArgoRequests
		reports := []link.ArgoState{{}}
		settle := func(state link.ArgoState) {
			if err := AskedOf(hub, "").Settle(hub, state, nil); err != nil {
				t.Fatal(err)
			}
		}
		ordered := []func(){
			func() { AskedOf(hub, "").Mark(hub) },
			func() { index = AskedOf(hub, "").Requests },
			func() {
				if err := Take(cluster, index); err != nil {
					t.Fatal(err)
				}
			},
			func() {
				if cluster.Object["operation"] != nil {
					ran++
					delete(cluster.Object, "operation")
				}
			},
			func() {
				reports = append(reports, link.ArgoState{})
				Progress(cluster, &reports[len(reports)-1])
			},
			func() { settle(reports[len(reports)-1]) },
		}
		late := func() { settle(rapid.SampledFrom(reports).Draw(t, "report")) }
		ask := func() {
			if a := AskedOf(hub, ""); a.Requests.OperationID == "" && !a.NeedsMark() {
				asked++
				hub.Object["operation"] = map[string]any{"sync": map[string]any{"revision": "main"}}
			}
		}
		steps := append([]func(){late, ask}, ordered...)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 50, 200).Draw(t, "steps") {
			steps[i]()
		}
		for _, step := range append(ordered, ordered...) {
			step()
		}
		if ran != asked || hub.Object["operation"] != nil {
			t.Fatalf("%d were asked for and %d ran; the hub shows %v", asked, ran, hub.Object["operation"])
		}
	})
}

func TestAShownOperationBecomesARequestOnlyByAnEdit(t *testing.T) {
	hub := application(t, `{}`)
	if err := AskedOf(hub, "").Settle(hub, link.ArgoState{Operation: `{"sync":{"revision":"a"}}`}, nil); err != nil {
		t.Fatal(err)
	}
	operation := Field[map[string]any](hub.Object, "operation")
	operation["retry"], operation["initiatedBy"] = map[string]any{}, map[string]any{}
	if AskedOf(hub, "").NeedsMark() {
		t.Error("a round trip through Argo CD's structs made a request")
	}
	operation["sync"] = map[string]any{"revision": "b"}
	if !AskedOf(hub, "").NeedsMark() {
		t.Error("an edit made no request")
	}
}

func TestTerminateConcernsOneOperation(t *testing.T) {
	status := func(phase, started string) *Object {
		return application(t, `{"status":{"operationState":{"phase":"`+phase+`","startedAt":"`+started+`"}}}`)
	}
	for _, c := range []struct{ phase, started, want string }{
		{"Running", "first", "Terminating"}, {"Succeeded", "first", "Succeeded"}, {"Running", "second", "Running"},
	} {
		hub, cluster := status("Terminating", "first"), status(c.phase, c.started)
		asked := AskedOf(hub, "")
		if asked.Settle(hub, link.ArgoState{}, runtime.DeepCopyJSON(StatusOf(cluster))) != nil || Take(cluster, asked.Requests) != nil {
			t.Fatal("refused")
		}
		want := StatusOf(status(c.want, c.started))
		if diff := cmp.Diff([]any{want, want}, []any{StatusOf(hub), StatusOf(cluster)}); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
}

func TestWhatArgoCDNormalisesIsNoDrift(t *testing.T) {
	digest := func(spec string) string { return ContentOf(application(t, `{"spec":`+spec+`}`)).Digest() }
	plain := digest(`{"project":"default","source":{}}`)
	if digest(`{"project":"","source":{"directory":{"recurse":false,"jsonnet":{}},"helm":{}},"syncPolicy":{"syncOptions":[]}}`) != plain {
		t.Error("empty settings count as a difference")
	}
	if digest(`{"project":"default","source":{},"syncPolicy":{"automated":{}}}`) == plain {
		t.Error("automated sync was dropped")
	}
}

func TestAToolsBlockStaysExactlyIfArgoCDKeepsIt(t *testing.T) {
	for block, kept := range map[string]bool{
		`"helm":{"valuesObject":{"ingress":{"enabled":false}}}`: true,
		`"helm":{"valuesObject":{}}`:                            true,
		`"helm":{"skipCrds":false,"valueFiles":[]}`:             false,
		`"kustomize":{"commonAnnotations":{"a":""}}`:            true,
		`"kustomize":{"replicas":[{"count":0}]}`:                true,
		`"kustomize":{"commonLabels":{}}`:                       false,
		`"kustomize":{"labelWithoutSelector":true}`:             false,
		`"directory":{"exclude":"*.md"}`:                        true,
	} {
		spec := ContentOf(application(t, `{"spec":{"sources":[{`+block+`}]}}`)).Body
		if got := len(Maps(spec, "sources")[0]) > 0; got != kept {
			t.Errorf("%s: kept is %t", block, got)
		}
	}
}

func TestEachTimestampIsANewRefreshAndCrowdsOutNoSync(t *testing.T) {
	hub := application(t, `{"operation":{"sync":{"revision":"a"}}}`)
	cluster := application(t, `{}`)
	Annotate(hub, RefreshKey, "normal")
	Annotate(hub, HydrateKey, "normal")
	AskedOf(hub, "").Mark(hub)
	// No report reaches the hub meanwhile.
	for round := range 2 * maxTaken {
		Annotate(hub, RefreshTimestampKey, strings.Repeat("1", round))
		if err := Take(cluster, AskedOf(hub, "").Requests); err != nil {
			t.Fatal(err)
		}
		got := []bool{Annotation(cluster, RefreshKey) != "", Annotation(cluster, HydrateKey) != "", cluster.Object["operation"] != nil}
		if diff := cmp.Diff([]bool{true, round == 0, round == 0}, got); diff != "" {
			t.Fatalf("refresh, hydrate and sync in round %d: %s", round, diff)
		}
		Annotate(cluster, RefreshKey, "")
		Annotate(cluster, HydrateKey, "")
		delete(cluster.Object, "operation")
	}
	if taken := strings.Fields(Annotation(cluster, TakenKey)); len(taken) != maxTaken {
		t.Errorf("%d ids are kept", len(taken))
	}
}

func TestAnApprovalCountsOnTheCopyIfItDoesOnTheSource(t *testing.T) {
	for approval, want := range map[string]bool{
		"2026-01-01T09:00:00Z": false, "2026-01-01T10:30:00Z": true, "2026-01-01T12:00:00Z": true, "yes": false, "": false,
	} {
		hub := application(t, `{"metadata":{"deletionTimestamp":"2026-01-01T10:00:00Z"}}`)
		cluster := application(t, `{"metadata":{"deletionTimestamp":"2026-01-01T11:00:00Z"}}`)
		Annotate(hub, DeletionApprovedKey, approval)
		PassApproval(cluster, ContentOf(hub), AskedOf(hub, "").Requests.DeletionApproved)
		if deletionApproved(cluster) != want {
			t.Errorf("with %q the copy has %q", approval, Annotation(cluster, DeletionApprovedKey))
		}
	}
}
