// Package metrics renders a status document for Prometheus.
package metrics

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/awp-edge/awp-edge/internal/status"
)

// ContentType is that of Render's result.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

const prefix = "awp_edge_"

// Render adds the figures of this process to the document's.
func Render(d *status.Document) ([]byte, error) {
	all := &collected{}
	describe(scope{into: all}, d)
	registry := prometheus.NewRegistry()
	registry.MustRegister(all, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, err := registry.Gather()
	var text bytes.Buffer
	for _, family := range families {
		_, failure := expfmt.MetricFamilyToText(&text, family)
		err = errors.Join(err, failure)
	}
	return text.Bytes(), err
}

type collected []prometheus.Metric

// Describe sends nothing, which lets the series come and go.
func (*collected) Describe(chan<- *prometheus.Desc) {}

func (c *collected) Collect(into chan<- prometheus.Metric) {
	for _, metric := range *c {
		into <- metric
	}
}

// scope adds series that share labels.
type scope struct {
	into          *collected
	names, values []string
}

func (s scope) with(name, value string) scope {
	return scope{s.into, append(slices.Clip(s.names), name), append(slices.Clip(s.values), strings.ToValidUTF8(value, "?"))}
}

func (s scope) add(name, help string, kind prometheus.ValueType, value float64) {
	*s.into = append(*s.into, prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, s.names, nil), kind, value, s.values...))
}

func (s scope) gauge(name, help string, value float64) {
	s.add(name, help, prometheus.GaugeValue, value)
}

func (s scope) counter(name, help string, value uint64) {
	s.add(name+"_total", help, prometheus.CounterValue, float64(value))
}

func (s scope) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(name, help, value)
}

func (s scope) histogram(name, help string, d status.Distribution) {
	buckets := map[float64]uint64{}
	for i, bound := range status.BucketBoundsNS {
		buckets[seconds(bound)] = d.UpTo[i]
	}
	description := prometheus.NewDesc(prefix+name+"_seconds", help, s.names, nil)
	*s.into = append(*s.into, prometheus.MustNewConstHistogram(description, d.Samples, seconds(d.SumNS), buckets, s.values...))
}

func seconds(ns int64) float64 { return float64(ns) / 1e9 }
