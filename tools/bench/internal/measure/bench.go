// Package measure times work on the embedded cluster, counts what it costs, and prints the results.
package measure

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"github.com/prometheus/procfs"

	"shoal.dev/shared/testkit/cluster"
)

// Bench is one run of the benchmarks.
type Bench struct {
	Out io.Writer
	// Peers holds the paths of the peers' binaries that the user gave, by name.
	Peers        map[string]string
	SizeOverride []int
	// Dir, if set, is where clusters keep their files.
	Dir string

	proc        procfs.FS
	met, missed int
}

// Begin describes the machine.
func (b *Bench) Begin() (err error) {
	if b.proc, err = procfs.NewDefaultFS(); err != nil {
		return fmt.Errorf("measuring needs Linux's /proc: %w", err)
	}
	b.Printf("%s/%s, %d cores, %s. The control plane is real; nodes are simulated, and their pods succeed at once.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	return nil
}

// End sums up the targets.
func (b *Bench) End() { b.Printf("\nTargets: %d met, %d missed.\n", b.met, b.missed) }

func (b *Bench) Printf(format string, args ...any) { fmt.Fprintf(b.Out, format, args...) }

// Target prints whether a target is met, with the figures that say so.
func (b *Bench) Target(met bool, target, format string, args ...any) {
	verdict, count := "MISSED", &b.missed
	if met {
		verdict, count = "met", &b.met
	}
	*count++
	b.Printf("%-6s  %s: %s\n", verdict, target, fmt.Sprintf(format, args...))
}

// Sizes returns the sizes that the user asked for, or else the scenario's own.
func (b *Bench) Sizes(own ...int) []int {
	if b.SizeOverride != nil {
		return b.SizeOverride
	}
	return own
}

// OnCluster runs work on a fresh cluster in scale mode, with the charts installed at their default values.
func (b *Bench) OnCluster(ctx context.Context, nodes int, charts []string, work func(*cluster.Cluster) error) error {
	c, err := cluster.Start(ctx, cluster.Options{Dir: b.Dir, Nodes: nodes, Scale: true})
	if err != nil {
		return err
	}
	defer c.Close()
	for _, chart := range charts {
		if err := c.Install(ctx, chart); err != nil {
			return err
		}
	}
	if err := work(c); err != nil {
		return fmt.Errorf("%w\n%s", err, c.LogTails("*_*", 10))
	}
	return nil
}
