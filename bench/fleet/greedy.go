package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

const (
	greedyNamespace = "greedy"
	stalledSources  = 8
	largeBytes      = 900 << 10
)

// greedy is a tenant with simulated agents that asks for more than each of its quotas. Its small Bundles are for the
// group "many". The others are for the group "one", so that the agents' downloads do not fill the machine.
type greedy struct {
	bench *bench
	site  *fleetsim.Site
	quota v1alpha1.Quota
	// small, charts and large are how many Bundles it has of each sort.
	small, charts, large int
	// edited is on all of the group "many".
	edited   *v1alpha1.Bundle
	fetches  atomic.Int64
	cleanups []func()
}

func newGreedy(b *bench, quota v1alpha1.Quota) (*greedy, error) {
	// With this many charts each waits over 8 s for its turn, which is long enough for its status to name the quota.
	g := &greedy{bench: b, quota: quota, charts: int(quota.FetchesPerMinute/7) + 2, large: int(quota.StoredBytes/largeBytes) + 2}
	others := g.charts + g.large + stalledSources
	if g.small = int(quota.Bundles) - others; g.small < 1 || quota.Clusters < 2 || min(quota.StoredBytes, quota.FetchesPerMinute) < 1 {
		return nil, fmt.Errorf("the quotas must be positive, with at least 2 clusters and, for the others to be reached, %d Bundles", others+1)
	}
	return g, fleetsim.NeedFiles(int(quota.Clusters) + 500)
}

func (g *greedy) stop() {
	for _, cleanup := range slices.Backward(g.cleanups) {
		cleanup()
	}
}

// start returns once each quota has refused the tenant something, and the hub has caught up.
func (g *greedy) start(ctx context.Context, site *fleetsim.Site) error {
	g.site = site
	patch, _ := json.Marshal(map[string]any{"spec": v1alpha1.TenantSpec{Namespaces: []string{greedyNamespace}, Quota: g.quota}})
	if err := errors.Join(
		site.Kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: greedyNamespace}}),
		site.Kube.Patch(ctx, &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: fleetsim.Tenant}}, client.RawPatch(types.MergePatchType, patch)),
	); err != nil {
		return err
	}
	if err := g.fillClusters(ctx); err != nil {
		return err
	}
	if err := g.fillBundles(ctx); err != nil {
		return err
	}
	g.bench.say("waiting for the hub to catch up")
	f := fleet{bench: g.bench, site: site}
	_, err := f.quiet(ctx)
	return err
}

func (g *greedy) fillClusters(ctx context.Context) error {
	g.bench.say("giving a greedy tenant %d clusters", g.quota.Clusters)
	for group, n := range map[string]int{"one": 1, "many": int(g.quota.Clusters) - 1} {
		agents, err := g.site.Enrol(ctx, group, n)
		if err != nil {
			return err
		}
		g.cleanups = append(g.cleanups, fleetsim.Run(ctx, agents...))
	}
	err := g.site.API.Create(ctx, "/clusters", restapi.ClusterInput{Tenant: fleetsim.Tenant}, nil)
	if !strings.Contains(fmt.Sprint(err), "quota") {
		return fmt.Errorf("one cluster too many was not refused by the quota: %v", err) //nolint:errorlint // err may be nil
	}
	return nil
}

func (g *greedy) fillBundles(ctx context.Context) error {
	g.bench.say("giving it %d small Bundles, %d charts and %d large Bundles", g.small, g.charts, g.large)
	repository, err := g.chartRepository()
	if err != nil {
		return err
	}
	silent := g.serve(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
	inline := func(value func() string) func(*v1alpha1.Bundle) {
		return func(b *v1alpha1.Bundle) {
			b.Spec.Resources = []runtime.RawExtension{fleetsim.ConfigMap(b.Name, value())}
		}
	}
	chart := func(url string) func(*v1alpha1.Bundle) {
		return func(b *v1alpha1.Bundle) {
			b.Spec.Chart = &v1alpha1.ChartSource{Repository: url, Name: "app"}
			b.Spec.Chart.Interval = &metav1.Duration{Duration: time.Second}
		}
	}
	made := map[string][]*v1alpha1.Bundle{}
	// The order matters: the last sorts are those that the quotas for storage and for Bundles refuse.
	for _, sort := range []struct {
		name, group string
		n           int
		fill        func(*v1alpha1.Bundle)
		// refusal must come to be in the status of one of them.
		refusal string
	}{
		{"edited", "many", 1, inline(rand.Text), ""},
		{"small", "many", g.small - 1, inline(rand.Text), ""},
		{"stalled", "one", stalledSources, chart(silent), ""},
		{"chart", "one", g.charts, chart(repository), "fetches a minute"},
		{"large", "one", g.large, inline(noise), "stored bytes"},
		{"surplus", "many", 1, inline(rand.Text), fmt.Sprintf("quota of %d Bundles", g.quota.Bundles)},
	} {
		all := make([]*v1alpha1.Bundle, sort.n)
		err := fleetsim.Each(sort.n, 8, func(i int) error {
			all[i] = &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: greedyNamespace, Name: fmt.Sprintf("%s-%d", sort.name, i)}}
			all[i].Spec.ClusterSelector.MatchLabels = map[string]string{"group": sort.group}
			sort.fill(all[i])
			return g.site.Kube.Create(ctx, all[i])
		})
		if made[sort.name] = all; err == nil && sort.refusal != "" {
			err = g.awaitRefusal(ctx, all, sort.refusal)
		}
		if err != nil {
			return err
		}
	}
	g.edited = made["edited"][0]
	return nil
}

// noise is text that does not compress, and differs each time.
func noise() string {
	data := make([]byte, base64.StdEncoding.DecodedLen(largeBytes))
	_, _ = rand.Read(data) // it cannot fail
	return base64.StdEncoding.EncodeToString(data)
}

// awaitRefusal looks at one Bundle after another, the newest first, until a status has those words.
func (g *greedy) awaitRefusal(ctx context.Context, bundles []*v1alpha1.Bundle, words string) error {
	looks := 0
	err := fleetsim.Await(ctx, func() error {
		var live v1alpha1.Bundle
		next := bundles[len(bundles)-1-looks%len(bundles)]
		looks++
		if err := g.site.Kube.Get(ctx, client.ObjectKeyFromObject(next), &live); err != nil {
			return err
		}
		if ready := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.ConditionReady); ready == nil || !strings.Contains(ready.Message, words) {
			return fmt.Errorf("no status says %q: that of %s is %v", words, live.Name, ready)
		}
		return nil
	})
	if err == nil {
		g.bench.say("it was refused: %s", words)
	}
	return err
}

// keepEditing changes a Bundle each second, until stop is called.
func (g *greedy) keepEditing(ctx context.Context) (stop func() error) {
	editing, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && editing.Err() == nil {
			err = g.site.Edit(ctx, g.edited, fleetsim.ConfigMap(g.edited.Name, rand.Text()))
			settle(editing, time.Second)
		}
		ended <- err
	}()
	return func() error { cancel(); return <-ended }
}

func (g *greedy) serve(handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	g.cleanups = append(g.cleanups, func() {
		_ = server.Listener.Close() // first, or the hub would call again
		server.CloseClientConnections()
	})
	return server.URL
}

// chartRepository serves one small chart, and counts the requests for its index.
func (g *greedy) chartRepository() (url string, err error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if err := errors.Join(files.AddFS(fstest.MapFS{
		"app/Chart.yaml":         {Data: []byte("apiVersion: v2\nname: app\nversion: 1.0.0\n")},
		"app/templates/app.yaml": {Data: fleetsim.ConfigMap("{{ .Release.Name }}", "chart").Raw},
	}), files.Close(), zipped.Close()); err != nil {
		return "", err
	}
	index := fmt.Sprintf("apiVersion: v1\nentries:\n  app:\n  - {name: app, version: 1.0.0, digest: '%x', urls: [app.tgz]}\n",
		sha256.Sum256(archive.Bytes()))
	return g.serve(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/index.yaml" {
			_, _ = w.Write(archive.Bytes())
			return
		}
		g.fetches.Add(1)
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, req, "index.yaml", time.Time{}, strings.NewReader(index))
	}), nil
}
