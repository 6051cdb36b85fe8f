// Command runtime-rollout puts the runtime of each RuntimeRollout on its nodes.
package main

import (
	"flag"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/rollout"
	"shoal.dev/shared/kit"
)

func main() {
	var pods nodepod.Settings
	pods.AddFlags(flag.CommandLine)
	kit.Main(rollout.Service, func(service *kit.Service) error { return rollout.SetUp(service, pods) })
}
