package httpapi

import (
	"slices"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"capsvc/redisgate"
	"capsvc/wire"
)

// Metrics counts what one replica's Gate does. It is a redisgate.Observer.
type Metrics struct {
	registry     *prometheus.Registry
	counters     map[string]*prometheus.CounterVec // by kind of event
	wait, hold   *prometheus.HistogramVec
	redisSeconds prometheus.Histogram
	redisErrors  prometheus.Counter
}

var (
	byPool      = []string{"pool"}
	workBuckets = []float64{.01, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600}
)

// NewMetrics returns Metrics with a registry of their own.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	create := promauto.With(registry)
	counter := func(name, help string) *prometheus.CounterVec {
		return create.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, byPool)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return create.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: workBuckets}, byPool)
	}
	return &Metrics{
		registry: registry,
		counters: map[string]*prometheus.CounterVec{
			redisgate.Granted:   counter("capsvc_grants_total", "Slots granted."),
			redisgate.Adopted:   counter("capsvc_adoptions_total", "Running work adopted by a renew."),
			redisgate.Throttled: counter("capsvc_throttled_total", "Requests that clients reported the provider to have refused."),
			wire.Lapsed:         counter("capsvc_lapses_total", "Tickets whose lease lapsed."),
			wire.Evicted:        counter("capsvc_evictions_total", "Tickets evicted."),
		},
		wait: histogram("capsvc_wait_seconds", "Time from arrival to grant."),
		hold: histogram("capsvc_hold_seconds", "Time from grant or adoption to finish."),
		redisSeconds: create.NewHistogram(prometheus.HistogramOpts{
			Name: "capsvc_redis_seconds", Help: "Time taken by each exchange with Redis.", Buckets: prometheus.ExponentialBuckets(.0001, 3, 10),
		}),
		redisErrors: create.NewCounter(prometheus.CounterOpts{Name: "capsvc_redis_errors_total", Help: "Exchanges with Redis that failed."}),
	}
}

// Opened starts a pool's series at zero, or rate() would miss their first step.
func (m *Metrics) Opened(pool string) {
	m.eachByPool(func(series *prometheus.MetricVec) { _, _ = series.GetMetricWithLabelValues(pool) })
}

// Retired drops a pool's series.
func (m *Metrics) Retired(pool string) {
	m.eachByPool(func(series *prometheus.MetricVec) { series.DeleteLabelValues(pool) })
}

// Event implements redisgate.Observer.
func (m *Metrics) Event(pool, kind string) { m.counters[kind].WithLabelValues(pool).Inc() }

// Waited implements redisgate.Observer.
func (m *Metrics) Waited(pool string, took time.Duration) {
	m.wait.WithLabelValues(pool).Observe(took.Seconds())
}

// Held implements redisgate.Observer.
func (m *Metrics) Held(pool string, took time.Duration) {
	m.hold.WithLabelValues(pool).Observe(took.Seconds())
}

func (m *Metrics) eachByPool(visit func(*prometheus.MetricVec)) {
	for _, counter := range m.counters {
		visit(counter.MetricVec)
	}
	visit(m.wait.MetricVec)
	visit(m.hold.MetricVec)
}

// RedisCall implements redisgate.Observer.
func (m *Metrics) RedisCall(took time.Duration, err error) {
	m.redisSeconds.Observe(took.Seconds())
	if err != nil {
		m.redisErrors.Inc()
	}
}

// metrics reads the gauges from Redis at each scrape. While it cannot, they are absent, not stale.
func (s *server) metrics(c echo.Context, _ identity) error {
	slots, err := s.Gate.Slots(c.Request().Context(), "", 0)
	if err == nil {
		err = s.Gate.Ready(c.Request().Context())
	}
	readable := slices.DeleteFunc(slots.Pools, func(p wire.Pool) bool { return p.Problem != "" })
	present := prometheus.NewRegistry()
	create := promauto.With(present)
	create.NewGauge(prometheus.GaugeOpts{Name: "capsvc_redis_up", Help: "Whether this replica can use Redis to grant."}).Set(one(err == nil))
	create.NewGauge(prometheus.GaugeOpts{Name: "capsvc_parked_requests", Help: "Long polls parked in this replica."}).Set(float64(s.Gate.Parked()))
	gauge := func(name, help string, value func(wire.Pool) float64) {
		series := create.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, byPool)
		for _, pool := range readable {
			series.WithLabelValues(pool.Name).Set(value(pool))
		}
	}
	gauge("capsvc_pool_cap", "The pool's cap.", func(p wire.Pool) float64 { return float64(p.Cap) })
	gauge("capsvc_pool_held", "Slots in use.", func(p wire.Pool) float64 { return float64(p.Held) })
	gauge("capsvc_pool_waiting", "Tickets waiting.", func(p wire.Pool) float64 { return float64(p.Waiting) })
	gauge("capsvc_pool_paused", "Whether the pool is paused.", func(p wire.Pool) float64 { return one(p.Paused) })
	gauge("capsvc_pool_recovering", "Whether the pool waits for holders it may have forgotten.", func(p wire.Pool) float64 { return one(p.Recovering) })
	limits := create.NewGaugeVec(prometheus.GaugeOpts{Name: "capsvc_learned_limit", Help: "A model's learned limit, while it is below the cap."}, []string{"pool", "model"})
	for _, pool := range readable {
		for _, model := range pool.Models {
			if model.Limit > 0 {
				limits.WithLabelValues(pool.Name, model.Name).Set(float64(model.Limit))
			}
		}
	}
	promhttp.HandlerFor(prometheus.Gatherers{s.Metrics.registry, present}, promhttp.HandlerOpts{}).ServeHTTP(c.Response(), c.Request())
	return nil
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
