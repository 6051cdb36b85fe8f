// Command release does the Makefile's work on dist/: charts, images and the other files of a release.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"shoal.dev/tools/release/archive"
	"shoal.dev/tools/release/dist"
	"shoal.dev/tools/release/image"
	"shoal.dev/tools/release/internal/chartlint"
	"shoal.dev/tools/release/program"
	"shoal.dev/tools/workspace"
)

var (
	version       = flag.String("version", "0.1.0", "the `version` of everything")
	registry      = flag.String("registry", "", "the `registry` that the charts and examples name")
	platforms     = flag.String("platforms", "linux/amd64", "the images' `platforms`")
	toolPlatforms = flag.String("tool-platforms", "linux/amd64", "the `platforms` of kubectl-shoal and shoal-push")
	helm          = flag.String("helm", "helm", "the helm `program`, for lint")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	w, err := workspace.Find()
	if err != nil {
		return err
	}
	release, err := dist.New(w, *version, *registry)
	if err != nil {
		return err
	}
	b := builder{workspace: w, release: release, dir: w.Path("dist")}
	switch flag.Arg(0) {
	case "charts":
		return b.charts()
	case "images":
		return b.images(ctx)
	case "dist":
		return b.everything(ctx)
	case "lint":
		return b.lint(ctx, flag.Args()[1:])
	default:
		return errors.New("usage: release [flags] charts | images | dist | lint [FOLDER...]")
	}
}

type builder struct {
	workspace *workspace.Workspace
	release   *dist.Release
	dir       string
}

// write takes the results of a method of Release.
func (b builder) write(files archive.Files, err error) error {
	if err != nil {
		return err
	}
	for name := range files {
		fmt.Println(filepath.Join("dist", name))
	}
	return files.Write(b.dir)
}

func (b builder) charts() error {
	if err := os.RemoveAll(filepath.Join(b.dir, "charts")); err != nil {
		return err
	}
	for _, chart := range b.workspace.Charts {
		if !chart.Installable() {
			continue
		}
		if err := b.write(b.release.Chart(chart)); err != nil {
			return err
		}
	}
	return nil
}

func (b builder) images(ctx context.Context) error {
	targets, err := program.ParsePlatforms(*platforms)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(b.dir, "images")); err != nil {
		return err
	}
	for _, recipe := range image.Recipes(b.workspace) {
		if err := b.write(b.release.Image(ctx, recipe, targets)); err != nil {
			return err
		}
	}
	return nil
}

func (b builder) everything(ctx context.Context) error {
	targets, err := program.ParsePlatforms(*toolPlatforms)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(b.dir); err != nil {
		return err
	}
	if err := errors.Join(b.charts(), b.write(b.release.Examples()), b.write(b.release.ImageLists())); err != nil {
		return err
	}
	if err := b.images(ctx); err != nil {
		return err
	}
	for _, target := range targets {
		if err := b.write(b.release.Tools(ctx, target)); err != nil {
			return err
		}
	}
	return b.write(dist.Checksums(b.dir))
}

func (b builder) lint(ctx context.Context, folders []string) error {
	_, charts, err := b.workspace.Select(folders)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "shoal-charts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	var problems []error
	for _, chart := range charts {
		if !chart.Installable() {
			continue
		}
		files, err := b.release.Chart(chart)
		if err := errors.Join(err, files.Write(dir)); err != nil {
			return err
		}
		problems = append(problems, chartlint.Check(ctx, *helm, chart, filepath.Join(dir, b.release.ChartPath(chart.Name))))
	}
	return errors.Join(problems...)
}
