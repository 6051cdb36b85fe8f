package generate

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"shoal.dev/tools/workspace"
)

const umbrellaMarker = "# `make generate` writes the rest of this file.\n"

// umbrella gives the umbrella chart a dependency and a switch for each service's chart.
func umbrella(chart workspace.Chart, all []workspace.Chart) (files, error) {
	dependencies, switches := []byte("dependencies:\n"), []byte{}
	// This schema refuses a misspelt service. Each service's own checks the values beneath its name.
	properties := map[string]any{"global": map[string]string{"type": "object"}}
	for _, service := range all {
		if !service.IsService() {
			continue
		}
		dependencies = fmt.Appendf(dependencies, "  - {name: %[1]s, version: %[2]s, repository: \"file://../%[1]s\", condition: %[1]s.enabled}\n",
			service.Name, service.Version)
		description := strings.Join(strings.Fields(service.Description), " ")
		switches = fmt.Appendf(switches, "\n# %s\n%s:\n  enabled: %t\n",
			description, service.Name, service.Annotations[workspace.DefaultAnnotation] == "true")
		properties[service.Name] = map[string]any{
			"type":       "object",
			"properties": map[string]any{"enabled": map[string]string{"type": "boolean"}},
		}
	}
	wanted := files{}
	return wanted, errors.Join(
		wanted.addSchema(chart, map[string]any{"type": "object", "additionalProperties": false, "properties": properties}),
		wanted.addEnd(filepath.Join(chart.Dir, "Chart.yaml"), umbrellaMarker, dependencies),
		wanted.addEnd(filepath.Join(chart.Dir, "values.yaml"), umbrellaMarker, switches),
	)
}
