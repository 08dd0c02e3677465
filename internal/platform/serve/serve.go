// Package serve has what Fairlead's HTTP servers share: timeouts, graceful shutdown, JSON replies and metrics.
//
// HTTP serves a handler until its context ends. A request passes Instrument, which counts and logs it, and then whatever
// limits its handler applies. The handler reads it with Body, under a size limit, and answers with JSON or Error.
package serve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"time"
)

const shutdownGrace = 10 * time.Second

// IdleTimeout is how long a connection may stay unused. It is above that of common load balancers.
const IdleTimeout = 2 * time.Minute

// HTTP serves until ctx ends, and then lets requests in flight finish.
func HTTP(ctx context.Context, l net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute, // above a long poll
		IdleTimeout:       IdleTimeout,
		MaxHeaderBytes:    64 << 10,
		// Each connection would otherwise remember the last sixty Date headers that it sent.
		HTTP2:    &http.HTTP2Config{MaxEncoderHeaderTableSize: 1, MaxReadFrameSize: 16 << 10},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(yielding{l}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// yielding lets the work in hand go before each new connection. In a storm, handshakes then wait in the kernel, and not
// in the scheduler's queue ahead of a Lease's renewal.
type yielding struct{ net.Listener }

func (y yielding) Accept() (net.Conn, error) {
	runtime.Gosched()
	return y.Listener.Accept()
}
