package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const argoKey = "argocd.argoproj.io/"

func TestACopyMeansWhatItsSourceDoes(t *testing.T) {
	m := newArgoMember(t, managed)
	hub, edge := m.hub, m.edge
	hub.app("helm").create(annotated(argoKey+"skip-reconcile", "true"),
		`{"spec":{"source":{"helm":{"valuesObject":{"ingress":{"enabled":false}}}}}}`)
	hub.app("kustomize").create(`{"spec":{"source":{"kustomize":{"commonLabels":{"canary":""}}}}}`)
	hub.app("numbers").create()
	const values = `"valuesObject":{"id":9007199254740993,"none":[],"ratio":0.25}`
	hub.app("numbers").patch(`{"spec":{"source":{"helm":{` + values + `}}}}`)
	hub.project("shop").create(fmt.Sprintf(`{"spec":{"syncWindows":[{"kind":"deny","clusters":[%q]},
		{"kind":"allow","clusters":["c-other"]}]}}`, m.id))

	edge.app("helm").await(`"helm":{"valuesObject":{"ingress":{"enabled":false}}}`, "!skip-reconcile")
	edge.app("kustomize").await(`"commonLabels":{"canary":""}`)
	edge.app("numbers").await(values)
	edge.project("shop").await(`[{"clusters":["in-cluster"],"kind":"deny"},{"clusters":["c-other"],"kind":"allow"}]`)

	// A sync does not start over the state of the last one.
	edge.app("helm").patch(`{"status":{"health":{"status":"Healthy"},
		"operationState":{"phase":"Succeeded","startedAt":"2020-01-01T00:00:00Z","operation":{"sync":{"prune":true}}}}}`)
	hub.app("helm").await("Succeeded", "skip-reconcile")
	hub.app("helm").patch(syncTo("plain"))
	edge.app("helm").await(`"revision":"plain"`, "Healthy", "!prune")
}

func TestAMirrorKeepsTheHubsSkipReconcile(t *testing.T) {
	m := newArgoMember(t, autonomous)
	m.edge.app("web").create()
	m.hub.app("web").await()
	m.hub.app("web").patch(annotated(argoKey+"skip-reconcile", "true"))
	m.edge.app("web").patch(atPath("v2"))
	m.hub.app("web").await(`"path":"v2"`, "skip-reconcile")
	m.edge.app("web").await("!skip-reconcile")
}

func TestADeletionIsApprovedOnTheHub(t *testing.T) {
	m := newArgoMember(t, managed)
	onHub, onEdge := m.hub.app("web"), m.edge.app("web")
	onHub.create(withFinalizer)
	onEdge.await()
	onHub.remove()
	onEdge.await("deletionTimestamp")
	approval := time.Now().Add(time.Minute).UTC().Format(time.RFC3339)
	onHub.patch(annotated(argoKey+"deletion-approved", approval))
	onEdge.await(fmt.Sprintf(`deletion-approved":%q`, approval))
}

func TestARefreshWithTimestampsLeavesNothingBehind(t *testing.T) {
	for name, mode := range map[string]string{"managed": managed, "autonomous": autonomous} {
		t.Run(name, func(t *testing.T) {
			m := newArgoMember(t, mode)
			onHub, onEdge := m.hub.app("web"), m.edge.app("web")
			map[string]thing{managed: onHub, autonomous: onEdge}[mode].create()
			onHub.await()
			onEdge.await()
			// Argo CD's API sets all four, and its controller removes them.
			all := func(kind, timestamp string) string {
				return fmt.Sprintf(`{"metadata":{"annotations":{"%[1]srefresh":%[2]s,"%[1]shydrate":%[2]s,
					"%[1]srefresh-timestamp":%[3]s,"%[1]shydrate-timestamp":%[3]s}}}`, argoKey, kind, timestamp)
			}
			onHub.patch(all(`"hard"`, `"2026-01-01T00:00:00.1Z"`))
			onEdge.await(`/refresh":"hard"`, `/hydrate":"hard"`)
			onEdge.patch(all("null", "null"))
			onHub.await("!"+argoKey+"refresh", "!"+argoKey+"hydrate")
			onEdge.patch(health("Healthy"))
			onHub.await("Healthy")
			onEdge.await("!"+argoKey+"refresh", "!"+argoKey+"hydrate")
		})
	}
}

func TestStatusesPassAProxyThatTakesOneMiB(t *testing.T) {
	m := newArgoMember(t, managed)
	sizes := map[string]int{"a": 400 << 10, "b": 400 << 10, "c": 400 << 10, "huge": 1100 << 10}
	for name := range sizes {
		m.hub.app(name).create()
	}
	m.awaitInStep(len(sizes))
	m.stop()
	for name, size := range sizes {
		m.edge.app(name).patch(fmt.Sprintf(`{"status":{"health":{"status":"Healthy","message":%q}}}`, strings.Repeat("x", size)))
	}
	tooLarge := refuse(http.MethodPost, "/link/", http.StatusRequestEntityTooLarge, "too large")
	m.link.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.ContentLength > 1<<20 {
			t.Errorf("%s was sent %d bytes", req.URL.Path, req.ContentLength)
			return tooLarge(req, send)
		}
		return send()
	})
	m.start()
	for name := range sizes {
		m.hub.app(name).await("Healthy")
	}
}
