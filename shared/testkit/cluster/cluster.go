// Package cluster is the embedded cluster: a real control plane and real Helm, with simulated nodes.
// Its functions return errors, for programs. Tests use it through package testkit.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/controlplane"
	"shoal.dev/shared/testkit/simnode"
	"shoal.dev/shared/testkit/workspace"
)

// DefaultNamespace is where charts are installed unless Options says otherwise.
const DefaultNamespace = "shoal-system"

// Options configures a cluster. The zero value has no nodes, so it can run no pod.
type Options struct {
	// Dir holds the cluster's files, and stays. Empty: a temporary folder that Close removes.
	Dir string
	// Nodes is how many workers to start with, named from node-1 on.
	Nodes int
	// Scale reports each node pod's success without running it, and gives nodes no files.
	Scale bool
	// Namespace is the namespace of Helm releases.
	Namespace string
	// Binaries maps a container command's base name to the program to run, in place of or beside the checkout's commands.
	Binaries map[string]string
}

// Cluster is a running cluster.
type Cluster struct {
	Dir, Namespace string
	// Kubeconfig, Config and the clients are an administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	ControlPlane *controlplane.Plane
	Kubelet      *simnode.Kubelet
	Audit        audit.Log

	options Options
	mapper  *restmapper.DeferredDiscoveryRESTMapper
	closers []func()

	mu sync.Mutex
	// crds is how many CRDs the controller manager knows.
	crds     int
	replicas map[string]int32 // Of stopped services.
}

// Start returns a cluster whose nodes are Ready. The context covers only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{options: options, Namespace: cmp.Or(options.Namespace, DefaultNamespace), replicas: map[string]int32{}}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.options.Nodes < 0 {
		return fmt.Errorf("the number of nodes is %d: it must be 0 or more", c.options.Nodes)
	}
	if err := c.claimDir(); err != nil {
		return err
	}
	if c.ControlPlane, err = controlplane.Start(ctx, c.Dir); err != nil {
		return err
	}
	c.closers = append(c.closers, c.ControlPlane.Close)
	c.Audit = audit.Open(c.ControlPlane.AuditLog())
	c.Config = c.ControlPlane.Config(controlplane.Admin)
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))

	log, err := os.Create(filepath.Join(c.Dir, "logs", "simulated-nodes.log"))
	if err != nil {
		return err
	}
	c.closers = append(c.closers, func() { _ = log.Close() })
	if c.Kubelet, err = simnode.Start(ctx, c.ControlPlane.Config(controlplane.Kubelet), simnode.Options{
		Dir: c.Dir, Scale: c.options.Scale, Binary: c.binary, Log: slog.New(slog.NewTextHandler(log, nil)),
	}); err != nil {
		return err
	}
	c.closers = append(c.closers, c.Kubelet.Close)
	if err := c.Kubelet.AddNodes(ctx, simnode.Workers(c.options.Nodes)...); err != nil {
		return err
	}
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	c.closers = append(c.closers, func() { _ = os.Remove(c.Kubeconfig) })
	return controlplane.WriteKubeconfig(c.Kubeconfig, c.Config, "")
}

// claimDir locks the folder, and clears it of an earlier cluster. It never removes what no cluster wrote.
func (c *Cluster) claimDir() (err error) {
	if c.options.Dir == "" {
		c.Dir, err = os.MkdirTemp("", "shoal")
		c.closers = append(c.closers, func() { _ = os.RemoveAll(c.Dir) })
		return err
	}
	if c.Dir, err = filepath.Abs(c.options.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	lockPath := filepath.Join(c.Dir, "cluster.lock")
	_, notUsedBefore := os.Stat(lockPath)
	var leftovers []string
	for _, name := range []string{"kubeconfig", "audit.log", "control-plane", "logs", "nodes", "pods", "claims", "helm"} {
		if _, err := os.Lstat(filepath.Join(c.Dir, name)); err == nil {
			leftovers = append(leftovers, filepath.Join(c.Dir, name))
		}
	}
	if notUsedBefore != nil && len(leftovers) > 0 {
		return fmt.Errorf("%s exists and is not from an earlier cluster: choose another folder", leftovers[0])
	}
	lock := flock.New(lockPath)
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, fmt.Errorf("another cluster is running in %s: choose another folder", c.Dir))
	}
	c.closers = append(c.closers, func() { _ = lock.Unlock() })
	for _, path := range leftovers {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

func (c *Cluster) binary(command string) (string, error) {
	if path, given := c.options.Binaries[command]; given {
		return filepath.Abs(path)
	}
	// Outside a checkout, the given binaries are all there is.
	if commands, _ := workspace.Commands(); commands[command] == "" {
		return "", nil
	}
	return workspace.Build(command)
}

// Close ends every process of the cluster.
func (c *Cluster) Close() {
	for _, closer := range slices.Backward(c.closers) {
		closer()
	}
	c.closers = nil
}
