// Package metrics serves Prometheus metrics and a health check over HTTP. Both
// answer from the scheduler's last cycle, and never wait for pbs_server.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"lanai/sched"
	"lanai/sched/daemon"
	"lanai/sched/store"
	"lanai/sched/units"
)

// Source is the part of a [daemon.Daemon] that is reported on.
type Source interface {
	View() *daemon.View
	Now() time.Time
	IdleGPUs(ctx context.Context, since sched.Time) ([]store.IdleGPUs, error)
}

// Anyone may connect to the port, so what a caller can take is bounded.
const (
	readTimeout     = 5 * time.Second
	writeTimeout    = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	mostHeaderBytes = 16 << 10
	mostScrapes     = 4
	mostConnections = 128
)

// Server answers GET /metrics and GET /healthz.
type Server struct {
	listener net.Listener
	http     *http.Server
}

// Listen opens the port. Callers wait until [Server.Serve] is called.
func Listen(address string, source Source, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("metrics.listen: %w", err)
	}
	warnings := slog.NewLogLogger(cmp.Or(log, slog.New(slog.DiscardHandler)).Handler(), slog.LevelWarn)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{source}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: warnings, ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: mostScrapes,
	}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeHealth(w, source.View().SeenBy("")) })
	return &Server{netutil.LimitListener(listener, mostConnections), &http.Server{
		Handler: routes, ErrorLog: warnings, MaxHeaderBytes: mostHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}}, nil
}

// writeHealth fails only for a stale view: a pause is somebody's choice, and a restart would not end it.
func writeHealth(w http.ResponseWriter, v *daemon.View) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	verdict := "ok"
	if v.Stale {
		verdict = "stale"
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	for _, line := range append([]string{verdict}, v.Warnings...) {
		_, _ = fmt.Fprintln(w, units.Printable(v.Redact(line))) // the caller has left
	}
}

// Addr returns the address that is listened on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Serve answers until ctx ends, and then closes the port.
func (s *Server) Serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("metrics: %w", err)
	}
	return nil
}
