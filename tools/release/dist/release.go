// Package dist writes the files of a release, with one version throughout.
package dist

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/release/image"
	"shoal.dev/tools/release/internal/ocitar"
	"shoal.dev/tools/release/program"
	"shoal.dev/tools/workspace"
)

// SourceRegistry stands for the registry in the charts and examples. Nothing is published there.
const SourceRegistry = "ghcr.io/shoal-dev"

// Release is one version of everything.
type Release struct {
	workspace *workspace.Workspace
	version   string
	registry  string
}

// New checks the version and the registry. With no registry, the files name SourceRegistry.
func New(w *workspace.Workspace, version, registry string) (*Release, error) {
	version = strings.TrimPrefix(version, "v")
	if semver.Canonical("v"+version) != "v"+version {
		return nil, fmt.Errorf("version %q must be like 1.2.3 or 1.2.3-rc.1, to suit both charts and image tags", version)
	}
	if registry == "" {
		registry = SourceRegistry
	}
	_, err := ocitar.Tag(registry, "shoal:"+version)
	return &Release{workspace: w, version: version, registry: strings.TrimSuffix(registry, "/")}, err
}

// Image returns the path and content of an image's file.
func (r *Release) Image(ctx context.Context, recipe image.Recipe, platforms []program.Platform) (archive.Files, error) {
	tag, err := ocitar.Tag(r.registry, recipe.Name+":"+r.version)
	if err != nil {
		return nil, err
	}
	index, err := recipe.BuildIndex(ctx, r.version, platforms)
	if err != nil {
		return nil, err
	}
	data, err := ocitar.Encode(tag, index)
	return archive.Files{fmt.Sprintf("images/%s-%s.tar", recipe.Name, r.version): {Data: data}}, err
}

// Tools returns the archive of the programs that users run on their own machines.
func (r *Release) Tools(ctx context.Context, platform program.Platform) (archive.Files, error) {
	files := archive.Files{}
	for _, folder := range []string{"tools/kubectl-shoal/cmd/kubectl-shoal", "tools/release/cmd/shoal-push"} {
		built, err := program.Command(r.workspace, folder).Build(ctx, r.version, platform)
		if err != nil {
			return nil, err
		}
		files.Add("", built)
	}
	data, err := files.TarGz()
	return archive.Files{fmt.Sprintf("tools/kubectl-shoal-%s-%s-%s.tar.gz", r.version, platform.OS, platform.Arch): {Data: data}}, err
}

// Examples returns the services' example manifests, which name this release's images.
func (r *Release) Examples() (archive.Files, error) {
	examples := archive.Files{}
	for _, module := range r.workspace.Modules {
		files, err := archive.ReadDir(r.workspace.Path(module, "examples"))
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		examples.Add(path.Join("examples", path.Base(module)), r.stamp(files))
	}
	return examples, nil
}

var sourceImage = regexp.MustCompile(`(` + regexp.QuoteMeta(SourceRegistry) + `/[a-z0-9-]+):[\w.-]+`)

// stamp points each mention of Shoal's own images at this release. It edits text, so that comments survive.
func (r *Release) stamp(files archive.Files) archive.Files {
	for name, file := range files {
		text := sourceImage.ReplaceAllString(string(file.Data), "${1}:"+r.version)
		files[name] = archive.File{Data: []byte(strings.ReplaceAll(text, SourceRegistry, r.registry))}
	}
	return files
}

// Checksums returns SHA256SUMS for all the files in a folder.
func Checksums(dir string) (archive.Files, error) {
	var sums []byte
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		sums = fmt.Appendf(sums, "%x  %s\n", hash.Sum(nil), name)
		return err
	})
	return archive.Files{"SHA256SUMS": {Data: sums}}, err
}
