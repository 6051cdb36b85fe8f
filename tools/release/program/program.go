// Package program compiles Go commands reproducibly, for any platform.
package program

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/workspace"
)

// Platform is an operating system and an architecture, as Go names them.
type Platform struct{ OS, Arch string }

// ParsePlatforms reads a list such as linux/amd64,linux/arm64.
func ParsePlatforms(list string) ([]Platform, error) {
	var platforms []Platform
	for item := range strings.SplitSeq(list, ",") {
		system, arch, _ := strings.Cut(strings.TrimSpace(item), "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("platform %q is not of the form linux/amd64", item)
		}
		platforms = append(platforms, Platform{system, arch})
	}
	return platforms, nil
}

// Program is a main package.
type Program struct {
	// Path is where the binary goes in an image or an archive.
	Path string
	// Package is built by running the go command as Go says.
	Package string
	Go      workspace.Command
}

// Command is the program in a folder of the workspace.
func Command(w *workspace.Workspace, folder string) Program {
	return Program{Path: path.Base(folder), Package: "./" + folder, Go: workspace.Command{Dir: w.Root}}
}

// Build returns the static binary, and under licenses/ the licence of each module in it.
func (p Program) Build(ctx context.Context, version string, platform Platform) (archive.Files, error) {
	dir, err := os.MkdirTemp("", "shoal-build")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	p.Go.Env = slices.Concat(p.Go.Env, []string{"CGO_ENABLED=0", "GOOS=" + platform.OS, "GOARCH=" + platform.Arch})
	output := filepath.Join(dir, "program")
	_, err = p.Go.Run(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -X shoal.dev/shared/kit.Version="+version, "-o", output, p.Package)
	if err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	files, err := p.licences(ctx)
	if err != nil {
		return nil, err
	}
	files[p.Path] = archive.File{Data: binary, Executable: true}
	return files, nil
}

var licenceName = regexp.MustCompile(`^(LICEN[CS]E|COPYING|NOTICE)(\.(md|txt))?$`)

func (p Program) licences(ctx context.Context) (archive.Files, error) {
	out, err := p.Go.Run(ctx, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Dir}}{{end}}", p.Package)
	if err != nil {
		return nil, err
	}
	files := archive.Files{}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(out)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(module, "shoal.dev/") {
			module, dir = "shoal.dev", p.Go.Dir // Shoal's modules share the licence at the root.
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type().IsRegular() && licenceName.MatchString(entry.Name()) {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				files[path.Join("licenses", module, entry.Name())] = archive.File{Data: text}
			}
		}
	}
	return files, nil
}
