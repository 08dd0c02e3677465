package webhook

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics counts hook calls under Metacontroller's names, so that its dashboards and alerts keep working.
type Metrics struct{ byHook map[string]hookMetrics }

type hookMetrics struct {
	requests           *prometheus.CounterVec
	inFlight           *prometheus.GaugeVec
	duration, dns, tls *prometheus.HistogramVec
}

// NewMetrics registers the metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	m, auto := &Metrics{byHook: map[string]hookMetrics{}}, promauto.With(registry)
	labels := func(more ...string) []string { return append(more, "url", "controller_name", "controller_type") }
	for _, hook := range []string{"sync", "finalize", "customize"} {
		prefix := "metacontroller_" + hook + "_"
		histogram := func(name, help, label string, buckets ...float64) *prometheus.HistogramVec {
			return auto.NewHistogramVec(prometheus.HistogramOpts{
				Name: prefix + name + "_duration_histogram_seconds", Help: help, Buckets: buckets,
			}, labels(label))
		}
		m.byHook[hook] = hookMetrics{
			requests: auto.NewCounterVec(prometheus.CounterOpts{
				Name: prefix + "requests_total", Help: "Calls that were answered.",
			}, labels("code", "method")),
			inFlight: auto.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + "in_flight_requests", Help: "Calls under way."}, labels()),
			duration: histogram("request", "Time until the answer's headers.", "method"),
			dns:      histogram("dns", "Time into a call at which name resolution began and ended.", "event", .005, .01, .025, .05),
			tls:      histogram("tls", "Time into a call at which the TLS handshake began and ended.", "event", .05, .1, .25, .5),
		}
	}
	return m
}

func (m *Metrics) instrument(cfg Config, url string) func(http.RoundTripper) http.RoundTripper {
	hook := m.byHook[cfg.Name]
	labels := prometheus.Labels{"url": url, "controller_name": cfg.ControllerName, "controller_type": cfg.ControllerKind}
	at := func(histogram *prometheus.HistogramVec, event string) func(float64) {
		curried := histogram.MustCurryWith(labels)
		return func(seconds float64) { curried.WithLabelValues(event).Observe(seconds) }
	}
	trace := &promhttp.InstrumentTrace{
		DNSStart: at(hook.dns, "dns_start"), DNSDone: at(hook.dns, "dns_done"),
		TLSHandshakeStart: at(hook.tls, "tls_handshake_start"), TLSHandshakeDone: at(hook.tls, "tls_handshake_done"),
	}
	return func(next http.RoundTripper) http.RoundTripper {
		next = promhttp.InstrumentRoundTripperDuration(hook.duration.MustCurryWith(labels), next)
		next = promhttp.InstrumentRoundTripperTrace(trace, next)
		next = promhttp.InstrumentRoundTripperCounter(hook.requests.MustCurryWith(labels), next)
		return promhttp.InstrumentRoundTripperInFlight(hook.inFlight.With(labels), next)
	}
}
