// Command shoal-push puts the images of a release in a registry. It needs no daemon and no checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"

	"shoal.dev/tools/release/internal/ocitar"
)

const usage = `usage: shoal-push [-plain-http] REGISTRY FILE...

  shoal-push registry.example.com/shoal images/*.tar             pushes Shoal's images
  shoal-push registry.example.com/mirror images-third-party.txt  copies the listed ones from their registries

Credentials are those of "docker login". -plain-http allows a REGISTRY without TLS.
`

func main() {
	insecure := flag.Bool("plain-http", false, "")
	flag.Usage = func() { fmt.Fprint(os.Stderr, usage) }
	flag.Parse()
	if flag.NArg() < 2 {
		flag.Usage()
		os.Exit(2)
	}
	var options []name.Option
	if *insecure {
		options = append(options, name.Insecure)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := push(ctx, os.Stdout, flag.Arg(0), flag.Args()[1:], options)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "shoal-push:", err)
		os.Exit(1)
	}
}

func push(ctx context.Context, out io.Writer, registry string, files []string, options []name.Option) error {
	for _, file := range files {
		sources, send := []string{file}, ocitar.Push
		if filepath.Ext(file) == ".txt" {
			list, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			sources, send = strings.Fields(string(list)), mirror
		}
		for _, source := range sources {
			pushed, err := send(ctx, source, registry, options...)
			if err != nil {
				return err
			}
			fmt.Fprintln(out, pushed)
		}
	}
	return nil
}
