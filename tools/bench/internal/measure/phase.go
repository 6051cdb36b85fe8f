package measure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/controlplane"
)

const (
	// quiet is how long a subject must write nothing to count as settled.
	quiet        = 2 * time.Second
	samplePeriod = 50 * time.Millisecond
)

// Result is what one phase cost.
type Result struct {
	Time time.Duration
	// Requests are the subject's until it had settled, without those for Leases.
	Requests            audit.Requests
	SettledMiB, PeakMiB float64
	// MiB holds evenly spaced samples over the phase.
	MiB []float64
	CPU CPU
}

// CPU is seconds of processor time. Simulation is the simulated nodes and the scenario's own code.
type CPU struct{ Subject, Simulation, ControlPlane float64 }

func readCPU(c *cluster.Cluster, subject Subject) (cpu CPU, _ error) {
	var errs [3]error
	cpu.Subject, errs[0] = cpuSeconds(subject.PIDs...)
	cpu.Simulation, errs[1] = cpuSeconds(os.Getpid())
	cpu.ControlPlane, errs[2] = cpuSeconds(slices.Collect(maps.Values(c.ControlPlane.PIDs()))...)
	return cpu, errors.Join(errs[:]...)
}

// Phase waits until all is quiet, times the action, waits until the subject has settled, and prints the result.
// The action makes a change and returns when it sees the outcome.
func (b *Bench) Phase(ctx context.Context, c *cluster.Cluster, subject Subject, name string, action func() error) (result Result, _ error) {
	if err := c.AwaitQuiet(ctx, quiet, append([]string{controlplane.ControllerManager, controlplane.Kubelet}, subject.Users...)...); err != nil {
		return result, err
	}
	log, err := c.Audit.FromNow()
	if err != nil {
		return result, err
	}
	before, err := readCPU(c, subject)
	if err != nil {
		return result, err
	}
	stopSampling := sampleMemory(subject)
	start := time.Now()
	err = action()
	result.Time, result.MiB = time.Since(start), stopSampling()
	if err != nil {
		return result, fmt.Errorf("%s: %w", name, err)
	}
	after, err := readCPU(c, subject)
	if err != nil {
		return result, err
	}
	result.CPU = CPU{after.Subject - before.Subject, after.Simulation - before.Simulation, after.ControlPlane - before.ControlPlane}

	if err := c.AwaitQuiet(ctx, quiet, subject.Users...); err != nil {
		return result, err
	}
	if result.SettledMiB, err = subject.MiB(); err != nil {
		return result, err
	}
	result.PeakMiB = slices.Max(append(result.MiB, result.SettledMiB))
	requests, err := log.Read()
	if err != nil {
		return result, err
	}
	result.Requests = requests.By(subject.Users...).Except("leases")
	return result, b.print(subject.Name+", "+name, result)
}

func sampleMemory(subject Subject) (stop func() []float64) {
	result := make(chan []float64)
	go func() {
		var samples []float64
		for ticks := time.Tick(samplePeriod); ; {
			select {
			case result <- samples:
				return
			case <-ticks:
				if mib, err := subject.MiB(); err == nil {
					samples = append(samples, mib)
				}
			}
		}
	}()
	return func() []float64 { return <-result }
}

func (b *Bench) print(title string, r Result) error {
	load, err := b.proc.LoadAvg()
	if err != nil {
		return err
	}
	cpu := r.CPU
	b.Printf("\n%s: %.2f s (load %.1f)\n", title, r.Time.Seconds(), load.Load1)
	b.Printf("  reads   %s\n  writes  %s\n", byResource(r.Requests.Reads()), byResource(r.Requests.Writes()))
	b.Printf("  memory  %.1f MiB settled, %.1f MiB peak\n", r.SettledMiB, r.PeakMiB)
	b.Printf("  CPU     %.2f s; control plane %.2f s; simulation %.2f s (%.0f%% of all)\n",
		cpu.Subject, cpu.ControlPlane, cpu.Simulation, 100*cpu.Simulation/max(cpu.Subject+cpu.ControlPlane+cpu.Simulation, 0.01))
	return nil
}

func byResource(requests audit.Requests) string {
	if len(requests) == 0 {
		return "0"
	}
	counts := requests.CountByResource()
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", resource, counts[resource]))
	}
	return fmt.Sprintf("%d (%s)", len(requests), strings.Join(parts, ", "))
}
