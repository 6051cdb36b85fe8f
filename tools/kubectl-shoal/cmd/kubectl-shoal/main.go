// Command kubectl-shoal is the kubectl plugin: it shows how Shoal stands, previews changes and steers rollouts.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has

	"shoal.dev/tools/kubectl-shoal/internal/command"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is blocked on its input.
	context.AfterFunc(ctx, stop)
	os.Exit(int(command.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})))
}
