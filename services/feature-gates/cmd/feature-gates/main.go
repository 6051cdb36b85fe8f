// Command feature-gates publishes the gates of the ConfigMap osc-feature-gates as the FeatureSet cluster.
package main

import (
	"flag"

	"shoal.dev/services/feature-gates/internal/publish"
	"shoal.dev/shared/kit"
)

func main() {
	namespace := flag.String("source-namespace", "openshift-sandboxed-containers-operator", "`namespace` of the ConfigMap "+publish.SourceName)
	kit.Main("feature-gates", func(service *kit.Service) error {
		publish.SetUp(service, *namespace)
		return nil
	})
}
