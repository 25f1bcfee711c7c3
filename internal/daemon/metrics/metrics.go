// Package metrics holds the daemon's Prometheus metrics. They are sums: none names a
// process or a service, so any caller may see them.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/branchd/branchd/internal/export"
)

// Metrics are those of one daemon.
type Metrics struct {
	registry *prometheus.Registry

	Targets, TargetsWaiting, Budget, Slowdown prometheus.Gauge
	SamplingCost                              prometheus.Gauge
	Windows, Samples, LostSamples             prometheus.Counter
	TargetErrors, Recovered                   prometheus.Counter
	UnmatchedSelectors                        prometheus.Gauge
	Incomplete                                *prometheus.CounterVec

	export.Metrics
	// OTLP is for that protocol's spool. It shares the counts of writes.
	OTLP export.Metrics

	Requests       *prometheus.CounterVec
	ReloadFailures prometheus.Counter
}

// New returns metrics that are all zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Namespace: "branchd", Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Namespace: "branchd", Name: name, Help: help})
	}
	// The values that are listed start at 0, so that an alert sees their first rise.
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := with.NewCounterVec(prometheus.CounterOpts{Namespace: "branchd", Name: name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	m := &Metrics{
		registry:       registry,
		Targets:        gauge("targets", "Processes that are being profiled."),
		TargetsWaiting: gauge("targets_waiting", "Selected processes that --max-targets or --max-cpu keeps out."),
		Budget:         gauge("cpu_budget_cores", "The value of --max-cpu."),
		SamplingCost:   gauge("sampling_cost_seconds", "CPU time that samples have taken from their targets, at its measured price."),
		Slowdown:       gauge("slowdown", "The factor by which the budget has lowered the frequency and lengthened windows."),
		Windows:        counter("windows_total", "Profiles that were completed."),
		Samples:        counter("samples_total", "CPU samples that were taken."),
		LostSamples:    counter("lost_samples_total", "CPU samples that were dropped before they were read."),
		TargetErrors:   counter("target_errors_total", "Times that a target could not be sampled or counted."),
		Recovered:      counter("recovered_targets_total", "Processes that a killed daemon had left counting."),
		Requests:       counters("http_requests_total", "HTTP requests that were answered.", "code"),
		ReloadFailures: counter("reload_failures_total", "Reloads that were refused, and left the settings as they were."),

		UnmatchedSelectors: gauge("unmatched_selectors", "Values of selectors by which no process is selected."),
		Incomplete: counters("incomplete_windows_total", "Profiles that hold less than happened.", "reason",
			"counts_missing", "counts_partial", "samples_missing", "samples_lost"),

		Metrics: export.Metrics{
			FilesWritten:  counter("files_written_total", "Profiles written to the output folder."),
			WriteFailures: counter("write_failures_total", "Failed writes to the output folder or the spool."),
			Pushes:        counter("pushes_total", "Pushes that the receiver accepted."),
			PushFailures:  counters("push_failures_total", "Pushes that failed.", "reason", "network", "throttled", "server", "denied", "refused"),
			Dropped:       counters("dropped_profiles_total", "Profiles, or parts of them, that were given up.", "reason", "spool_full", "disk", "damaged", "backlog", "unscraped"),
			SpoolBytes:    gauge("spool_bytes", "Size of the pushes that wait."),
			Spooled:       gauge("spool_profiles", "Pushes that wait."),
		},
	}
	m.OTLP = export.Metrics{
		FilesWritten:  m.FilesWritten,
		WriteFailures: m.WriteFailures,
		Pushes:        counter("otlp_pushes_total", "Pushes that the OTLP receiver accepted whole."),
		PushFailures:  counters("otlp_push_failures_total", "OTLP pushes that failed.", "reason", "network", "throttled", "server", "denied", "refused", "partial"),
		Dropped:       counters("otlp_dropped_profiles_total", "Parts of profiles that were given up before an OTLP push.", "reason", "spool_full", "disk", "damaged"),
		SpoolBytes:    gauge("otlp_spool_bytes", "Size of the OTLP pushes that wait."),
		Spooled:       gauge("otlp_spool_profiles", "OTLP pushes that wait."),
	}
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, DisableCompression: true})
}
