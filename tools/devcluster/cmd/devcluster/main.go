// Command devcluster runs the embedded cluster: a real control plane on loopback, with simulated nodes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/payloads"
	"shoal.dev/shared/testkit/workspace"
)

const (
	usage = `Usage: devcluster up --dir D [--nodes N] [--scale]

Runs a cluster until SIGTERM or Ctrl-C, and writes D/kubeconfig once it is ready.
`
	// maxNodes is twice what Kubernetes supports.
	maxNodes = 10_000
)

func main() {
	var options cluster.Options
	flags := flag.NewFlagSet("devcluster", flag.ExitOnError)
	flags.StringVar(&options.Dir, "dir", "", "`folder` for the kubeconfig, the audit log, and the nodes' files")
	flags.IntVar(&options.Nodes, "nodes", 3, "`number` of simulated nodes")
	flags.BoolVar(&options.Scale, "scale", false, "report each node pod's success without running it, and give nodes no files")
	flags.Usage = func() {
		fmt.Fprint(os.Stderr, usage, "\n")
		flags.PrintDefaults()
	}
	args := os.Args[1:]
	isUp := len(args) > 0 && args[0] == "up"
	if isUp {
		args = args[1:]
	}
	_ = flags.Parse(args) // It exits on an error.
	if !isUp || flags.NArg() > 0 {
		flags.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := up(ctx, options)
	stopped := ctx.Err() != nil
	stop()
	if err != nil && !stopped {
		fmt.Fprintln(os.Stderr, "devcluster:", err)
		os.Exit(1)
	}
}

func up(ctx context.Context, options cluster.Options) error {
	if options.Dir == "" {
		return errors.New("--dir is needed")
	}
	if options.Nodes < 0 || options.Nodes > maxNodes {
		return fmt.Errorf("--nodes is %d: it must be from 0 to %d", options.Nodes, maxNodes)
	}
	options.Binaries = builtCommands()
	c, err := cluster.Start(ctx, options)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := payloads.AddKnown(c.Kubelet); err != nil {
		return err
	}
	fmt.Printf("The control plane is real; its %d nodes are simulated. Logs are in %s.\nexport KUBECONFIG=%s\n",
		options.Nodes, filepath.Join(c.Dir, "logs"), c.Kubeconfig)
	select {
	case <-ctx.Done():
		return nil
	case err := <-c.ControlPlane.Failed():
		return err
	}
}

// builtCommands finds the commands that `make build` put beside this one. Others are built when a pod needs them.
func builtCommands() map[string]string {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	commands, _ := workspace.Commands() // Outside a checkout, every pod is only reported.
	binaries := map[string]string{}
	for name := range commands {
		path := filepath.Join(filepath.Dir(self), name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			binaries[name] = path
		}
	}
	return binaries
}
