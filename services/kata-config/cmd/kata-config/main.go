// Command kata-config gives the cluster's KataConfig a RuntimeRollout, and mirrors its status.
package main

import (
	"flag"

	"shoal.dev/services/kata-config/facts"
	"shoal.dev/services/kata-config/internal/controller"
	"shoal.dev/shared/kit"
)

func main() {
	var settings facts.Settings
	settings.AddFlags(flag.CommandLine)
	kit.Main("kata-config", func(service *kit.Service) error { return controller.SetUp(service, settings) })
}
