package kit

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// serve answers probes and scrapes. A standby replica is ready too.
func serve(address string, service *Service, healthy func(*http.Request) error) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	buildInfo.WithLabelValues(service.Name, Version).Set(1)

	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(healthy))
	mux.Handle("GET /readyz", probe(func(*http.Request) error {
		if !service.ready.Load() {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}))
	// A gzip writer alone takes about a megabyte, more than the answer.
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4}))

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("serving stopped", "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil
}

func probe(check func(*http.Request) error) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		if err := check(request); err != nil {
			http.Error(response, err.Error(), http.StatusServiceUnavailable)
		}
	}
}
