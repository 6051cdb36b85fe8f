// Command workspace does the Makefile's work on the sources: it generates, tidies and checks them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"shoal.dev/tools/workspace"
	"shoal.dev/tools/workspace/internal/check"
	"shoal.dev/tools/workspace/internal/generate"
	"shoal.dev/tools/workspace/internal/tidy"
)

var controllerGen = flag.String("controller-gen", "controller-gen", "the controller-gen `program`")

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

	usage := errors.New("usage: workspace [flags] generate|tidy|check [FOLDER...]")
	if flag.NArg() == 0 {
		return usage
	}
	w, err := workspace.Find()
	if err != nil {
		return err
	}
	modules, charts, err := w.Select(flag.Args()[1:])
	if err != nil {
		return err
	}
	switch flag.Arg(0) {
	case "generate":
		result, err := generate.Run(ctx, w, charts, *controllerGen)
		for _, file := range result.Changed {
			fmt.Println("updated", strings.TrimPrefix(file, w.Root+"/"))
		}
		return err
	case "tidy":
		return tidy.Run(ctx, w, modules)
	case "check":
		return errors.Join(
			checkGenerated(ctx, w, charts),
			check.Imports(w, modules),
			tidy.Check(ctx, w, modules),
			check.Standalone(ctx, w, modules),
		)
	default:
		return usage
	}
}

func checkGenerated(ctx context.Context, w *workspace.Workspace, charts []workspace.Chart) error {
	result, err := generate.Run(ctx, w, charts, *controllerGen)
	if err != nil {
		return err
	}
	if len(result.Changed) > 0 {
		return fmt.Errorf("these generated files were out of date, and have been rewritten: %s", strings.Join(result.Changed, ", "))
	}
	if len(charts) < len(w.Charts) {
		result.CRDs = nil // Those of other charts are not this run's concern.
	}
	return check.CRDOwners(w.Charts, result.CRDs)
}
