// Package programs provides the pinned programs that Shoal only runs: the control plane, Helm, linters and generators.
// Each comes from conda-forge where micromamba or conda is on PATH, and is otherwise built from tools/pinned.
package programs

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shoal.dev/shared/testkit/workspace"
)

// SourceVariable set to "go" has every program built from its pinned module.
const SourceVariable = "SHOAL_PROGRAMS"

type program struct {
	// conda is the conda-forge package, if there is one.
	conda string
	// module is the folder in tools/pinned.
	module string
}

var catalog = map[string]program{
	"etcd":                    {"etcd=3.4.16", kubernetesModule},
	"kube-apiserver":          {"kubernetes-server=1.34.3", kubernetesModule},
	"kube-controller-manager": {"kubernetes-server=1.34.3", kubernetesModule},
	"kube-scheduler":          {"kubernetes-server=1.34.3", kubernetesModule},
	"kubectl":                 {"kubernetes-client=1.34.3", kubernetesModule},
	"helm":                    {"kubernetes-helm=4.2.0", "helm"},
	"golangci-lint":           {"golangci-lint=2.12.2", "golangci-lint"},
	"actionlint":              {"actionlint=1.7.12", "actionlint"},
	"prometheus":              {"prometheus=2.34.0", "prometheus"},
	"promtool":                {"", "prometheus"},
	"controller-gen":          {"", "controller-gen"},
}

// Names lists the programs that Path knows.
func Names() []string { return slices.Sorted(maps.Keys(catalog)) }

// Path returns a program's path, installing it into the user's cache on first use. Progress goes to standard error.
func Path(ctx context.Context, name string) (string, error) {
	program, known := catalog[name]
	if !known {
		return "", fmt.Errorf("unknown program %q: choose one of %s", name, strings.Join(Names(), ", "))
	}
	source := strings.ToLower(strings.TrimSpace(os.Getenv(SourceVariable)))
	if source != "" && source != "go" {
		return "", fmt.Errorf(`%s is %q: leave it empty, or set it to "go"`, SourceVariable, source)
	}
	if installer := condaInstaller(); source == "" && installer != "" && program.conda != "" {
		dir, err := fromConda(ctx, installer, program.conda)
		if err == nil || ctx.Err() != nil {
			return filepath.Join(dir, "bin", name), err
		}
		fmt.Fprintf(os.Stderr, "conda-forge could not supply %s, so it is built with Go: %v\n", name, err)
	}
	dir, err := fromModule(ctx, program.module)
	return filepath.Join(dir, "bin", name), err
}

// cached returns a folder in the user's cache, which install fills unless an earlier call has finished doing so.
func cached(name, notice string, install func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "shoal", "programs", name)
	marker := filepath.Join(dir, ".complete")
	complete := func() bool { _, err := os.Stat(marker); return err == nil }
	if complete() {
		return dir, nil
	}
	fmt.Fprintf(os.Stderr, "%s (once, into %s)\n", notice, dir)
	return dir, workspace.Locked(dir+".lock", func() error {
		if complete() {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := install(dir); err != nil {
			return err
		}
		return os.WriteFile(marker, nil, 0o600)
	})
}
