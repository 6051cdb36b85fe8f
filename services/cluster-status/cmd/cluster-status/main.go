// Command cluster-status sums up each installed area of Shoal in a ClusterOperator.
package main

import (
	"flag"

	"shoal.dev/services/cluster-status/internal/publish"
	"shoal.dev/shared/kit"
)

func main() {
	var settings publish.Settings
	settings.AddFlags(flag.CommandLine)
	kit.Main("cluster-status", func(service *kit.Service) error { return publish.SetUp(service, settings) })
}
