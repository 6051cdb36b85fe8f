// Command demo takes a runtime through its whole life on the embedded cluster, and checks each thing that it claims.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

func main() { os.Exit(run()) }

func run() int {
	var pause time.Duration
	if term.IsTerminal(int(os.Stdout.Fd())) {
		pause = 2 * time.Second
	}
	flag.DurationVar(&pause, "pause", pause, "`time` for reading before each step")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A reader that leaves, as head does, must not end the demo before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	d := &demo{narrator: narrator{out: os.Stdout, readerLeft: stop}, pause: pause}
	err := d.play(ctx)
	switch {
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted. The cluster is stopped, and its files are removed.")
		return 130
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		return 1
	}
	d.say("\nEvery check passed. The cluster is stopped, and its files are removed.\nREADME.md shows how to do the same on a real cluster.")
	return 0
}
