// Command kubectl-shoal is the kubectl plugin: it shows how Shoal stands, previews changes and steers rollouts.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has
	"k8s.io/klog/v2"

	"shoal.dev/tools/kubectl-shoal/internal/command"
)

func main() {
	// client-go would log each try of a watch across the view. The commands report what matters.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is blocked on its input.
	context.AfterFunc(ctx, stop)
	os.Exit(int(command.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})))
}
