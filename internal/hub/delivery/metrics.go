package delivery

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairlead-io/fairlead/internal/link"
)

type metrics struct {
	terms, publications       prometheus.Counter
	verdicts                  *prometheus.CounterVec
	clusters, connected, held prometheus.Gauge
	deliveries                *prometheus.GaugeVec
}

func newMetrics(r prometheus.Registerer) *metrics {
	auto := promauto.With(r)
	return &metrics{
		terms:        auto.NewCounter(prometheus.CounterOpts{Name: "fairlead_ledger_terms_total", Help: "Terms that this process has led."}),
		publications: auto.NewCounter(prometheus.CounterOpts{Name: "fairlead_ledger_advances_total", Help: "Times that changed indexes were published."}),
		verdicts: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "fairlead_withdrawal_verdicts_total", Help: "Answers to agents that asked whether to withdraw.",
		}, []string{"finding"}),
		clusters:  auto.NewGauge(prometheus.GaugeOpts{Name: "fairlead_clusters", Help: "Registered clusters."}),
		connected: auto.NewGauge(prometheus.GaugeOpts{Name: "fairlead_clusters_connected", Help: "Clusters with a connected agent."}),
		held:      auto.NewGauge(prometheus.GaugeOpts{Name: "fairlead_holds", Help: "Held deliveries on connected clusters, whether or not their Bundle exists."}),
		deliveries: auto.NewGaugeVec(prometheus.GaugeOpts{
			Name: "fairlead_deliveries", Help: "Pairs of a Bundle and a cluster that it selects.",
		}, []string{"state"}),
	}
}

func (m *metrics) observe(view fleetView) {
	var connected, held int32
	for _, p := range view.presence {
		if p.report != nil {
			connected++
			held += p.report.held
		}
	}
	m.clusters.Set(float64(len(view.members)))
	m.connected.Set(float64(connected))
	m.held.Set(float64(held))
	byState := map[link.State]int32{link.Ready: 0, link.Progressing: 0, link.Failed: 0, link.Held: 0, link.Unknown: 0}
	for _, t := range view.tallies {
		byState[link.Ready] += t.summary.Ready
		byState[link.Progressing] += t.summary.Progressing
		byState[link.Failed] += t.summary.Failed
		byState[link.Held] += t.summary.Held
		byState[link.Unknown] += t.summary.Unknown
	}
	for state, count := range byState {
		m.deliveries.WithLabelValues(string(state)).Set(float64(count))
	}
}
