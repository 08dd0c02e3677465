package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/fairlead-io/fairlead/internal/kube"
)

const portOff = "0"

// hooksPorts are the addresses that fairlead hooks listens on.
type hooksPorts struct{ metrics, health, pprof string }

func (p *hooksPorts) add(cmd *cobra.Command) {
	// A pod's probes and scrapers expect Metacontroller's ports. Elsewhere none is opened unasked.
	metrics, health := portOff, portOff
	if kube.InPod() {
		metrics, health = ":9999", ":8081"
	}
	cmd.Flags().StringVar(&p.metrics, "metrics-address", metrics, "address for /metrics; 0 is off (in a pod the default is :9999)")
	cmd.Flags().StringVar(&p.health, "health-probe-bind-address", health, "address for /healthz and /readyz; 0 is off (in a pod the default is :8081)")
	cmd.Flags().StringVar(&p.pprof, "pprof-address", portOff, "address for /debug/pprof; 0 is off")
}

func (p *hooksPorts) open(ready *atomic.Bool) (closeAll func(), err error) {
	metrics, health, profiles := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	metrics.Handle("GET /metrics", promhttp.HandlerFor(ctrlmetrics.Registry, promhttp.HandlerOpts{}))
	health.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	health.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "installing CRDs", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)

	var servers []*http.Server
	closeAll = func() {
		for _, server := range servers {
			_ = server.Close()
		}
	}
	for _, port := range []struct {
		flag, address string
		handler       http.Handler
	}{{"--metrics-address", p.metrics, metrics}, {"--health-probe-bind-address", p.health, health}, {"--pprof-address", p.pprof, profiles}} {
		if port.address == portOff || port.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", port.address)
		if err != nil {
			closeAll()
			return nil, fmt.Errorf("%s: %w (choose another address, or 0 for none)", port.flag, err)
		}
		server := &http.Server{Handler: port.handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
		servers = append(servers, server)
		go func() { _ = server.Serve(listener) }() // ends with Close
	}
	return closeAll, nil
}
