// Command shoal-agent installs a sandboxed runtime on the node that it runs on.
package main

import (
	"os"

	"shoal.dev/services/runtime-rollout/internal/agent"
)

func main() {
	os.Exit(agent.Main("/proc/self/exe", os.Args[1:]))
}
