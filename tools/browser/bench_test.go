package browser

import (
	"flag"
	"fmt"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

var benchSize = flag.Int("clusters", 10_000, "clusters in the benchmark's fleet")

// Each is timed in the page, up to the frame after the change.
var gridSteps = []struct{ name, script string }{
	{"open", `location.hash = '/'; while (!$('.cell')) await frame()`},
	{"search", `type('region=r3')`},
	{"clear", `type('')`},
	{"regroup", `$('#by').value = 'region'; $('#by').dispatchEvent(new Event('change'))`},
	{"redraw", `type('')`}, // what a live update costs: the same cells, gone through again
}

func BenchmarkGrid(b *testing.B) {
	s := newStage(b)
	var creates errgroup.Group
	creates.SetLimit(16)
	for i := range *benchSize {
		creates.Go(func() error {
			return s.kube.Create(b.Context(), &v1alpha1.Cluster{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("c-edge-%05d", i), Labels: map[string]string{"env": "prod"}},
				Spec: v1alpha1.ClusterSpec{Tenant: fmt.Sprint("t-", i%20), DisplayName: fmt.Sprint("Site ", i), Facts: map[string]string{
					"cloud": "hetzner", "region": fmt.Sprint("r", i%7), "site": fmt.Sprint("site-", i),
				}},
			})
		})
	}
	must(b, creates.Wait())
	t := s.open(s.api.Token, "/")
	t.await("all('.cell').length", strconv.Itoa(*benchSize))
	t.picture("large.png")

	totals := map[string]float64{}
	measure := func(name, script string) {
		value, err := strconv.ParseFloat(t.eval(`(async () => {
			const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
			const type = (text) => { $('#search').value = text; $('#search').dispatchEvent(new Event('input')); };
			`+script+`})()`), 64)
		must(b, err)
		totals[name] += value
	}
	for b.Loop() {
		t.visit("/register")
		for _, step := range gridSteps {
			measure(step.name+"-ms", "await frame(); const start = performance.now();"+step.script+"; await frame(); return performance.now() - start")
		}
		const get = `const get = (headers) => fetch('../fleet', {headers: {Authorization: 'Bearer ' + sessionStorage.getItem('fairlead.token'), ...headers}});`
		measure("first-reply-kB", get+"return (await (await get()).blob()).size / 1000")
		measure("poll-ms", get+`const whole = await get(); await whole.blob(); const start = performance.now();
			if ((await get({'If-None-Match': whole.headers.get('ETag')})).status === 304) return performance.now() - start`)
	}
	for name, total := range totals {
		b.ReportMetric(total/float64(b.N), name)
	}
}
