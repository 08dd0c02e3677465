package hub

import "github.com/prometheus/client_golang/prometheus"

// delivering tells alerts whose counts of the fleet are current.
func (h *hub) delivering() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "fairlead_delivering", Help: "1 on the replica that delivers."}, func() float64 {
		if h.delivery.Ready() == nil {
			return 1
		}
		return 0
	})
}
