// Command bench measures Shoal's services, and the operators that they replace, on the embedded cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"shoal.dev/tools/bench/internal/measure"
	"shoal.dev/tools/bench/internal/scenario"
)

func main() {
	bench := &measure.Bench{Out: os.Stdout, Peers: map[string]string{}}
	selected := scenario.All
	flag.Func("run", "comma-separated `names` of scenarios (default: all)", func(names string) (err error) {
		selected, err = choose(names)
		return err
	})
	flag.Func("sizes", "comma-separated `numbers`, such as of nodes, in place of each scenario's own", func(sizes string) error {
		for text := range strings.SplitSeq(sizes, ",") {
			size, err := strconv.Atoi(strings.TrimSpace(text))
			if err != nil || size < 1 {
				return fmt.Errorf("%q is not a number from 1", text)
			}
			bench.SizeOverride = append(bench.SizeOverride, size)
		}
		slices.Sort(bench.SizeOverride)
		return nil
	})
	flag.Func("peer", "`name=path` of a peer's binary to measure too; may be repeated", func(peer string) (err error) {
		name, path, _ := strings.Cut(peer, "=")
		if !slices.ContainsFunc(scenario.All, func(s scenario.Scenario) bool { return slices.Contains(s.Peers, name) }) {
			return fmt.Errorf("no scenario has a peer %q", name)
		}
		bench.Peers[name], err = exec.LookPath(path)
		return err
	})
	flag.StringVar(&bench.Dir, "dir", "", "`folder` that keeps the last cluster's logs and audit log")
	timeout := flag.Duration("timeout", 30*time.Minute, "limit for each scenario")
	flag.Usage = usage
	flag.Parse()
	if flag.NArg() > 0 {
		usage()
		os.Exit(2)
	}
	if err := run(bench, selected, *timeout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprint(os.Stderr, "Usage: bench [flags]\n\nScenarios:\n")
	for _, s := range scenario.All {
		fmt.Fprintf(os.Stderr, "  %-16s %s\n", s.Name, s.About)
		if len(s.Peers) > 0 {
			fmt.Fprintf(os.Stderr, "  %-16s peers: %s\n", "", strings.Join(s.Peers, ", "))
		}
	}
	fmt.Fprint(os.Stderr, "\nFlags:\n")
	flag.PrintDefaults()
}

func choose(names string) (chosen []scenario.Scenario, _ error) {
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(scenario.All, func(s scenario.Scenario) bool { return strings.EqualFold(s.Name, strings.TrimSpace(name)) })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q", name)
		}
		chosen = append(chosen, scenario.All[i])
	}
	return chosen, nil
}

// run fails only if a scenario can't finish. A missed target is a result, since times depend on the machine.
func run(bench *measure.Bench, scenarios []scenario.Scenario, timeout time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if err := bench.Begin(); err != nil {
		return err
	}
	var failures error
	for _, s := range scenarios {
		bench.Printf("\n== %s: %s\n", s.Name, s.About)
		limited, cancel := context.WithTimeout(ctx, timeout)
		if err := s.Run(limited, bench); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.Name, err))
		}
		cancel()
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	bench.End()
	return failures
}
