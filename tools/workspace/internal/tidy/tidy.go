// Package tidy keeps every module on one version of each dependency.
package tidy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/semver"

	"shoal.dev/tools/workspace"
)

// Run tidies the modules, and raises each of their requirements to the highest version in the workspace.
func Run(ctx context.Context, w *workspace.Workspace, modules []string) error {
	// Raising one requirement can raise others, so this repeats until nothing lags.
	const maxRounds = 10
	for range maxRounds {
		for _, module := range modules {
			if err := goMod(ctx, w, module, "tidy"); err != nil {
				return err
			}
		}
		lagging, err := Lagging(w, modules)
		if err != nil || len(lagging) == 0 {
			return err
		}
		for module, requirements := range lagging {
			args := []string{"edit"}
			for _, requirement := range requirements {
				args = append(args, "-require="+requirement)
			}
			if err := goMod(ctx, w, module, args...); err != nil {
				return err
			}
		}
	}
	return errors.New("the modules don't settle on one version of each dependency")
}

// Check fails if Run would change a file.
func Check(ctx context.Context, w *workspace.Workspace, modules []string) error {
	lagging, err := Lagging(w, modules)
	problems := []error{err}
	for _, module := range modules {
		if requirements := lagging[module]; len(requirements) > 0 {
			problems = append(problems, fmt.Errorf("%s lags behind %s: run `make tidy`", module, strings.Join(requirements, ", ")))
		} else if err := goMod(ctx, w, module, "tidy", "-diff"); err != nil {
			problems = append(problems, fmt.Errorf("%s is not tidy: run `make tidy`: %w", module, err))
		}
	}
	return errors.Join(problems...)
}

// Lagging maps modules to the path@version of each dependency that another module has a newer version of.
func Lagging(w *workspace.Workspace, modules []string) (map[string][]string, error) {
	highest := map[string]string{}
	for _, module := range w.Modules {
		file, err := w.GoMod(module)
		if err != nil {
			return nil, err
		}
		for _, require := range file.Require {
			if semver.Compare(require.Mod.Version, highest[require.Mod.Path]) > 0 {
				highest[require.Mod.Path] = require.Mod.Version
			}
		}
	}
	lagging := map[string][]string{}
	for _, module := range modules {
		file, err := w.GoMod(module)
		if err != nil {
			return nil, err
		}
		for _, require := range file.Require {
			// Shoal's own modules are replaced by folders, so their versions mean nothing.
			if version := highest[require.Mod.Path]; version != require.Mod.Version && !strings.HasPrefix(require.Mod.Path, "shoal.dev/") {
				lagging[module] = append(lagging[module], require.Mod.Path+"@"+version)
			}
		}
	}
	return lagging, nil
}

func goMod(ctx context.Context, w *workspace.Workspace, module string, args ...string) error {
	_, err := workspace.Command{Dir: w.Path(module), Env: workspace.Standalone}.Run(ctx, "go", append([]string{"mod"}, args...)...)
	return err
}
