// Package generate writes the files that follow from others: deep copies, CRD templates, shared values, schemas, the umbrella chart,
// and all that follows from the table of areas.
package generate

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"shoal.dev/tools/workspace"
)

const apiModule = "shared/api"

// files maps absolute paths to their content. Nil content stands for a file that must not exist.
type files map[string][]byte

// Result is what a run found.
type Result struct {
	// Changed lists the files that were out of date.
	Changed []string
	// CRDs names every CRD of shared/api.
	CRDs []string
}

// Run generates the deep copies, and the files of the given charts.
func Run(ctx context.Context, w *workspace.Workspace, charts []workspace.Chart, controllerGen string) (Result, error) {
	crdDir, err := os.MkdirTemp("", "shoal-crds")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(crdDir)

	changed, err := runControllerGen(ctx, w, controllerGen, crdDir)
	if err != nil {
		return Result{}, err
	}
	crds, err := ownCRDFiles(crdDir)
	if err != nil {
		return Result{}, err
	}
	wanted, err := crdTemplates(ctx, w, charts, crds)
	if err != nil {
		return Result{}, err
	}
	for _, chart := range charts {
		var generated files
		if chart.IsService() {
			generated, err = serviceValues(w, chart)
		} else if chart.Name == workspace.Umbrella {
			generated, err = umbrella(chart, w.Charts)
		}
		if err != nil {
			return Result{}, err
		}
		maps.Copy(wanted, generated)
	}
	declared, err := fromAreas(ctx, w, charts)
	if err != nil {
		return Result{}, err
	}
	maps.Copy(wanted, declared)
	written, err := wanted.write()
	return Result{Changed: append(changed, written...), CRDs: slices.Sorted(maps.Keys(crds))}, err
}

// runControllerGen rewrites the deep copies in place, returns those that changed, and puts the CRDs in crdDir.
func runControllerGen(ctx context.Context, w *workspace.Workspace, program, crdDir string) ([]string, error) {
	before, err := deepCopies(w)
	if err != nil {
		return nil, err
	}
	_, err = workspace.Command{Dir: w.Path(apiModule)}.Run(ctx, program,
		"object", "crd:generateEmbeddedObjectMeta=true", "paths=./...", "output:crd:dir="+crdDir)
	if err != nil {
		return nil, err
	}
	after, err := deepCopies(w)
	maps.DeleteFunc(after, func(file string, content []byte) bool { return bytes.Equal(before[file], content) })
	return slices.Sorted(maps.Keys(after)), err
}

func deepCopies(w *workspace.Workspace) (files, error) {
	found := files{}
	return found, filepath.WalkDir(w.Path(apiModule), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "zz_generated.deepcopy.go" {
			found[file], err = os.ReadFile(file)
		}
		return err
	})
}

// write touches only the files that differ, and returns them.
func (f files) write() ([]string, error) {
	var changed []string
	for _, file := range slices.Sorted(maps.Keys(f)) {
		old, err := os.ReadFile(file)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case bytes.Equal(old, f[file]):
			continue
		case f[file] == nil:
			err = os.Remove(file)
		default:
			err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, f[file], 0o644))
		}
		if err != nil {
			return nil, err
		}
		changed = append(changed, file)
	}
	return changed, nil
}
