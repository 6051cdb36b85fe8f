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
		changed, err := generate.Run(ctx, w, charts, *controllerGen)
		for _, file := range changed {
			fmt.Println("updated", strings.TrimPrefix(file, w.Root+"/"))
		}
		return err
	case "tidy":
		return tidy.Run(ctx, w, modules)
	case "check":
		return tidy.Check(ctx, w, modules)
	default:
		return usage
	}
}
