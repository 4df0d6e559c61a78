package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stackyard-dev/stackyard/internal/portal"
)

const scrapeTimeout = 5 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("stackyard_portal_"+name, help, labels, nil)
}

// statsCollector reads the database at each scrape, so every replica reports the same numbers.
type statsCollector struct {
	portal                                                         *portal.Portal
	instances, drifted, expiring, runs, deliveries, catalogRefused *prometheus.Desc
}

func newStatsCollector(p *portal.Portal) statsCollector {
	return statsCollector{
		portal:         p,
		instances:      describe("instances", "Live instances.", "template", "version", "status"),
		drifted:        describe("drifted_instances", "Instances whose last check found drift."),
		expiring:       describe("expiring_instances", "Instances whose owners have been warned of their expiry."),
		runs:           describe("open_runs", "Runs that have not ended.", "status"),
		deliveries:     describe("waiting_deliveries", "Notices and mirror commits that have not been sent.", "queue"),
		catalogRefused: describe("catalog_refused", "1 while the catalog's last edit is refused."),
	}
}

func (v statsCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{v.instances, v.drifted, v.expiring, v.runs, v.deliveries, v.catalogRefused} {
		out <- desc
	}
}

func (v statsCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	read, err := v.portal.Stats(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(v.instances, err)
		return
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	var drifted, expiring, refused int
	for _, row := range read.Instances {
		gauge(v.instances, row.Count, row.Template, row.Version, string(row.Status))
		drifted, expiring = drifted+row.Drifted, expiring+row.Expiring
	}
	for status, count := range read.OpenRuns {
		gauge(v.runs, count, string(status))
	}
	for _, backlog := range read.Backlogs {
		gauge(v.deliveries, backlog.Count, backlog.Queue)
	}
	if read.CatalogRefused {
		refused = 1
	}
	gauge(v.drifted, drifted)
	gauge(v.expiring, expiring)
	gauge(v.catalogRefused, refused)
}

// metrics are what one replica measures.
type metrics struct {
	runners, requests *prometheus.HistogramVec
}

func newMetrics() metrics {
	return metrics{
		runners: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "stackyard_portal_runner_duration_seconds", Help: "How long this replica followed each runner that ended.",
			Buckets: prometheus.ExponentialBuckets(0.5, 3, 10),
		}, []string{"kind", "phase", "result"}),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "stackyard_portal_request_duration_seconds", Help: "How long this replica took to begin each answer.",
		}, []string{"method", "code"}),
	}
}

func (m metrics) observeRunner(kind, phase, result string, took time.Duration) {
	m.runners.WithLabelValues(kind, phase, result).Observe(took.Seconds())
}

// measure times each request up to its response headers, since a stream of events lasts as long as its run.
func (m metrics) measure(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerTimeToWriteHeader(m.requests, next)
}

// serveMetrics listens on an address of its own, because it requires no token.
func (s Settings) serveMetrics(ctx context.Context, p *portal.Portal, own metrics) (stop func(), err error) {
	if s.MetricsListen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.MetricsListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --metrics-listen", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(own.runners, own.requests, newStatsCollector(p), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: headerTimeout}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.Log.Error("serving metrics", "error", err)
		}
	}()
	s.Log.Info("serving metrics", "url", ownURL(listener)+"/metrics")
	return func() { _ = server.Close() }, nil
}
