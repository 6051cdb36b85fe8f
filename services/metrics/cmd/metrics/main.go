// Command metrics derives Prometheus series from Shoal's objects, at each scrape.
package main

import (
	"shoal.dev/services/metrics/internal/gauges"
	"shoal.dev/shared/kit"
)

func main() { kit.Main("metrics", gauges.SetUp) }
