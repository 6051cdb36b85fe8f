package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/programs"
	"shoal.dev/shared/testkit/simhost"
	"shoal.dev/shared/testkit/simnode"
	"shoal.dev/shared/testkit/workspace"
)

const (
	nodeCount = 6
	service   = "runtime-rollout"
	// stepTimeout is reached only by a fault.
	stepTimeout = 5 * time.Minute
)

type demo struct {
	narrator
	pause time.Duration

	cluster         *cluster.Cluster
	kubectl, plugin string
	// original is the nodes before the first step.
	original fleet
}

func (d *demo) play(ctx context.Context) (err error) {
	d.say(introduction)
	if err := d.build(ctx); err != nil {
		return err
	}
	d.say(faint(fmt.Sprintf("Starting a cluster of %d nodes", nodeCount)))
	if d.cluster, err = cluster.Start(ctx, cluster.Options{}); err != nil {
		return err
	}
	defer d.cluster.Close()
	if err := d.setUp(ctx); err != nil {
		return err
	}
	for i, step := range d.steps() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(d.pause):
		}
		d.heading(fmt.Sprintf("%d. %s", i+1, step.name))
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		err := step.play(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, d.cluster.LogTails("*_*", 6))
		}
	}
	return nil
}

func (d *demo) build(ctx context.Context) (err error) {
	d.say(faint("Building Shoal, which takes a few minutes the first time"))
	if d.kubectl, err = programs.Path(ctx, "kubectl"); err != nil {
		return err
	}
	d.plugin, err = workspace.Build("kubectl-shoal")
	return err
}

func (d *demo) setUp(ctx context.Context) error {
	nodes := simnode.Workers(nodeCount)
	for i := range nodes {
		// systemd's own patience with a containerd that hangs is 90 seconds.
		nodes[i].Host = simhost.Options{StartTimeout: 4 * time.Second}
	}
	if err := d.cluster.Kubelet.AddNodes(ctx, nodes...); err != nil {
		return err
	}
	for version, shim := range shims {
		if err := d.cluster.Kubelet.AddImage(imageOf(version), map[string]string{"/bundle/" + shimName: shim, "/bundle/runsc": "#!/bin/sh\n"}); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(d.cluster.Dir, fileOf(version)), []byte(manifestOf(version)), 0o600); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(d.cluster.Dir, sandboxFile), []byte(sandboxManifest), 0o600); err != nil {
		return err
	}
	d.prompt("helm upgrade --install " + service + " charts/" + service)
	if err := d.cluster.Install(ctx, service); err != nil {
		return err
	}
	var err error
	d.original, err = d.inspect()
	return err
}

// run shows and runs kubectl command lines. The last must end with the exit code, and any before it with 0.
func (d *demo) run(ctx context.Context, exitCode int, lines ...string) error {
	for i, line := range lines {
		d.prompt(line)
		command := exec.CommandContext(ctx, d.kubectl, strings.Fields(line)[1:]...)
		command.Dir, command.Stdout, command.Stderr = d.cluster.Dir, d.out, os.Stderr
		// The user's own cluster, settings and plugins stay out of it.
		command.Env = []string{
			"KUBECONFIG=" + d.cluster.Kubeconfig, "HOME=" + d.cluster.Dir, "PATH=" + filepath.Dir(d.plugin),
			"TERM=" + os.Getenv("TERM"), "NO_COLOR=" + os.Getenv("NO_COLOR"),
		}
		if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			return err
		}
		if status, _ := command.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGPIPE {
			d.readerLeft()
		}
		want := 0
		if i == len(lines)-1 {
			want = exitCode
		}
		if got := command.ProcessState.ExitCode(); got != want {
			return fmt.Errorf("%s: the exit code is %d, and should be %d", line, got, want)
		}
	}
	return nil
}
