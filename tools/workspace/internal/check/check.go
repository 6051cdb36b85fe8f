// Package check holds the rules of the repository that no linter knows.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal.dev/tools/workspace"
)

// Standalone vets each module without go.work, which also proves that it builds by itself.
func Standalone(ctx context.Context, w *workspace.Workspace, modules []string) error {
	var problems []error
	for _, module := range modules {
		_, err := workspace.Command{Dir: w.Path(module), Env: workspace.Standalone}.Run(ctx, "go", "vet", "-tags=kind", "./...")
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// Imports keeps services apart: only tools and e2e may depend on one.
// It reads go.mod, since Standalone fails a module that imports what it doesn't require.
func Imports(w *workspace.Workspace, modules []string) error {
	var problems []error
	for _, module := range modules {
		if !workspace.IsService(module) && !strings.HasPrefix(module, "shared/") {
			continue
		}
		file, err := w.GoMod(module)
		if err != nil {
			return err
		}
		for _, require := range file.Require {
			if strings.HasPrefix(require.Mod.Path, "shoal.dev/services/") {
				problems = append(problems, fmt.Errorf("%s imports the service %s: move what they share to shared/", module, require.Mod.Path))
			}
		}
	}
	return errors.Join(problems...)
}

// CRDOwners fails unless each of the generated CRDs, and each that a chart claims, is in exactly one chart.
func CRDOwners(charts []workspace.Chart, generated []string) error {
	owners := map[string][]string{}
	names := slices.Clone(generated)
	for _, chart := range charts {
		for _, name := range slices.Concat(chart.List(workspace.CRDsAnnotation), chart.List(workspace.OpenShiftCRDsAnnotation)) {
			owners[name] = append(owners[name], chart.Name)
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var problems []error
	for _, name := range slices.Compact(names) {
		if len(owners[name]) != 1 {
			problems = append(problems, fmt.Errorf("the CRD %s must be in the annotations of exactly one Chart.yaml, and is in %v", name, owners[name]))
		}
	}
	return errors.Join(problems...)
}
