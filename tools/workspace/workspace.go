// Package workspace finds the repository's modules, commands and charts by looking, so that no tool keeps a list.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// Workspace is a checkout of the repository.
type Workspace struct {
	Root string
	// Modules are the folders in go.work, relative to Root, with forward slashes.
	Modules []string
	Charts  []Chart
}

// Find returns the workspace that holds the current folder.
func Find() (*Workspace, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return Open(dir)
		}
	}
	return nil, errors.New("no go.work here or above: run this in a checkout of Shoal")
}

// Open reads the workspace at root.
func Open(root string) (*Workspace, error) {
	data, err := os.ReadFile(filepath.Join(root, "go.work"))
	if err != nil {
		return nil, err
	}
	work, err := modfile.ParseWork("go.work", data, nil)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Root: root}
	for _, use := range work.Use {
		w.Modules = append(w.Modules, path.Clean(use.Path))
	}
	w.Charts, err = readCharts(w.Path("charts"))
	return w, err
}

// Path joins elements onto the root.
func (w *Workspace) Path(elements ...string) string {
	return filepath.Join(append([]string{w.Root}, elements...)...)
}

// Select narrows the workspace to the named folders. A service brings its chart; no name selects everything.
func (w *Workspace) Select(folders []string) (modules []string, charts []Chart, err error) {
	if len(folders) == 0 {
		return w.Modules, w.Charts, nil
	}
	for _, folder := range folders {
		folder = path.Clean(folder)
		isModule := slices.Contains(w.Modules, folder)
		chart, hasChart := w.Chart(path.Base(folder))
		if isModule {
			modules = append(modules, folder)
		} else if !hasChart || path.Dir(folder) != "charts" {
			return nil, nil, fmt.Errorf("%s is neither a module in go.work nor a folder in charts/", folder)
		}
		if hasChart {
			charts = append(charts, chart)
		}
	}
	return modules, charts, nil
}

// ServiceCommands lists the folders services/*/cmd/*, relative to Root. Each becomes an image.
func (w *Workspace) ServiceCommands() []string {
	var commands []string
	for _, module := range w.Modules {
		if !IsService(module) {
			continue
		}
		entries, _ := os.ReadDir(w.Path(module, "cmd")) // A module with no commands has no such folder.
		for _, entry := range entries {
			if entry.IsDir() {
				commands = append(commands, path.Join(module, "cmd", entry.Name()))
			}
		}
	}
	return commands
}

// IsService says whether a module's folder is that of a service.
func IsService(module string) bool { return path.Dir(module) == "services" }

// GoMod parses a module's go.mod.
func (w *Workspace) GoMod(module string) (*modfile.File, error) {
	file := w.Path(module, "go.mod")
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(file, data, nil)
}

// Standalone is the environment in which the go command sees only the module that it runs in.
var Standalone = []string{"GOWORK=off"}

// Command is a program to run in Dir, with Env added to the environment.
type Command struct {
	Dir string
	Env []string
}

// Run returns the program's standard output. An error holds all that it printed.
func (c Command) Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = c.Dir, &stderr
	cmd.Env = append(cmd.Environ(), c.Env...)
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s (in %s): %w\n%s%s", filepath.Base(program), strings.Join(args, " "), c.Dir, err, stdout, &stderr)
	}
	return stdout, nil
}
