// Package scenario holds the benchmarks, one to a file.
package scenario

import (
	"context"

	"shoal.dev/tools/bench/internal/measure"
)

// Scenario is one benchmark.
type Scenario struct {
	Name, About string
	// Peers names the binaries that it also measures, if they are given.
	Peers []string
	Run   func(context.Context, *measure.Bench) error
}

// All lists the scenarios in the order in which they run.
var All = []Scenario{
	rollout,
	churn,
	kataConfig,
	status,
	ccRuntime,
	clusterAPIProviders,
	providerClutter,
}
