package status

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairlead-io/fairlead/internal/link"
)

// Metrics count the fleet, as of the last pass of a Writer.
type Metrics struct {
	clusters, connected, held prometheus.Gauge
	deliveries                *prometheus.GaugeVec
}

// NewMetrics registers them.
func NewMetrics(r prometheus.Registerer) *Metrics {
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &Metrics{
		clusters:  gauge("fairlead_clusters", "Registered clusters."),
		connected: gauge("fairlead_clusters_connected", "Clusters with a connected agent."),
		held:      gauge("fairlead_holds", "Held deliveries on connected clusters, whether or not their Bundle exists."),
		deliveries: promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{
			Name: "fairlead_deliveries", Help: "Pairs of a Bundle and a cluster that it selects.",
		}, []string{"state"}),
	}
}

func (m *Metrics) observe(view fleetView) {
	var connected, held int32
	for _, p := range view.presence {
		if p.Report != nil {
			connected++
			held += p.Report.Held
		}
	}
	m.clusters.Set(float64(len(view.snapshot.Members)))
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
