// Command provider-installer installs, upgrades and repairs Cluster API providers.
package main

import (
	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/controller"
	"shoal.dev/shared/kit"
)

func main() { kit.Main(inputs.ServiceName, controller.SetUp) }
