// Command cc-runtime gives each CcRuntime a RuntimeRollout, and mirrors its progress.
package main

import (
	"flag"

	"shoal.dev/services/cc-runtime/internal/controller"
	"shoal.dev/shared/kit"
)

func main() {
	original := flag.String("original-namespace", "confidential-containers-system", "`namespace` of the Secrets and ConfigMaps that CcRuntimes name")
	nodePods := flag.String("node-namespace", "shoal-nodes", "`namespace` of runtime-rollout's node pods")
	kit.Main("cc-runtime", func(service *kit.Service) error {
		controller.SetUp(service, *original, *nodePods)
		return nil
	})
}
