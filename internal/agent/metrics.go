package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
)

type metrics struct {
	linked prometheus.Gauge
	writes *apply.Metrics
}

func newMetrics(r prometheus.Registerer) *metrics {
	return &metrics{
		linked: promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: "fairlead_agent_linked", Help: "1 while the agent follows its hub."}),
		writes: apply.NewMetrics(r),
	}
}
