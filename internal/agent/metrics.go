package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	linked                     prometheus.Gauge
	applied, repaired, deleted prometheus.Counter
}

func newMetrics(r prometheus.Registerer) *metrics {
	auto := promauto.With(r)
	writes := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "fairlead_agent_object_writes_total", Help: "Writes to delivered objects.",
	}, []string{"action"})
	return &metrics{
		linked:  auto.NewGauge(prometheus.GaugeOpts{Name: "fairlead_agent_linked", Help: "1 while the agent follows its hub."}),
		applied: writes.WithLabelValues("apply"), repaired: writes.WithLabelValues("repair"), deleted: writes.WithLabelValues("delete"),
	}
}
