// Package simmco stands in for OpenShift's machine-config operator on an embedded cluster in scale mode.
//
// It serves the real CRDs, renders each pool's MachineConfigs, and takes nodes through the operator's
// annotations within each pool's budget. No file is written and nothing reboots: a reboot is only counted.
package simmco

import (
	"context"
	"maps"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/testkit/cluster"
)

// The operator's annotations on a Node.
const (
	CurrentConfig = "machineconfiguration.openshift.io/currentConfig"
	DesiredConfig = "machineconfiguration.openshift.io/desiredConfig"
	State         = "machineconfiguration.openshift.io/state"
	Reason        = "machineconfiguration.openshift.io/reason"
)

// AllNodes stands for every node in Hold and Release.
const AllNodes = "*"

func init() {
	kit.Register(mcfgv1.Install)
	cluster.Register(mcfgv1.Install, securityv1.Install)
}

// Options configures the operator.
type Options struct {
	// Unpaced ignores maxUnavailable, and takes a node to its new config in one write. It is for benchmarks.
	Unpaced bool
}

// Operator is a running simulation.
type Operator struct {
	options Options
	loop    *kit.Loop
	stop    func()

	nodeAPI *kit.Client[*metav1.PartialObjectMetadata]
	nodes   *kit.Cache[node]
	configs *kit.Store[*mcfgv1.MachineConfig]
	pools   *kit.Store[*mcfgv1.MachineConfigPool]
	logging *kit.Store[*mcfgv1.ContainerRuntimeConfig]

	mu      sync.Mutex
	held    map[string]bool
	faults  map[string]string
	reboots map[string]int
	busy    time.Duration
}

// Start installs the machine-config API and that of SecurityContextConstraints, and returns once the
// pools master and worker have their nodes. The context covers only the start.
func Start(ctx context.Context, c *cluster.Cluster, options Options) (*Operator, error) {
	const manifests = "machineconfiguration/v1/zz_generated.crd-manifests/*_"
	if err := c.InstallModuleCRDs(ctx, "github.com/openshift/api",
		manifests+"machineconfigs.crd.yaml", manifests+"machineconfigpools-Default.crd.yaml", manifests+"containerruntimeconfigs-Default.crd.yaml",
		"security/v1/zz_generated.crd-manifests/*_securitycontextconstraints.crd.yaml"); err != nil {
		return nil, err
	}
	o := &Operator{options: options, held: map[string]bool{}, faults: map[string]string{}, reboots: map[string]int{}}
	if err := o.run(ctx, c); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *Operator) run(ctx context.Context, c *cluster.Cluster) error {
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var working sync.WaitGroup
	o.stop = func() {
		cancel()
		working.Wait()
	}
	api, err := kit.Connect(c.Config, "machine-config-operator")
	if err != nil {
		return err
	}
	service, err := kit.NewService(lifetime, api, "")
	if err != nil {
		return err
	}
	o.nodeAPI = kit.NewClientFor[*metav1.PartialObjectMetadata](api, corev1.SchemeGroupVersion.WithKind("Node"), "nodes")
	o.nodes = kit.WatchAs(service, o.nodeAPI, kit.Filter{}, nodeOf)
	o.configs = kit.Watch[*mcfgv1.MachineConfig](service, "machineconfigs", kit.Filter{})
	o.pools = kit.Watch[*mcfgv1.MachineConfigPool](service, "machineconfigpools", kit.Filter{})
	o.logging = kit.Watch[*mcfgv1.ContainerRuntimeConfig](service, "containerruntimeconfigs", kit.Filter{})
	o.loop = kit.NewLoop(service, "MachineConfigPool", 1, o.sync)
	for _, cache := range []interface{ Notify(func()) }{o.nodes, o.configs, o.pools, o.logging} {
		cache.Notify(o.wake)
	}
	if err := service.Start(ctx); err != nil {
		return err
	}
	for _, role := range []string{v1alpha1.MasterPool, v1alpha1.WorkerPool} {
		if err := o.addPool(ctx, role); err != nil {
			return err
		}
	}
	working.Go(func() { service.Work(lifetime) })
	return cluster.Poll(ctx, func(context.Context) (bool, error) {
		for _, pool := range o.pools.List() {
			if pool.Status.Configuration.Name == "" {
				return false, nil
			}
		}
		return true, nil
	})
}

func (o *Operator) addPool(ctx context.Context, role string) error {
	roleLabel := map[string]string{mcfgv1.MachineConfigRoleLabelKey: role}
	if _, err := o.configs.Create(ctx, &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: "00-" + role, Labels: roleLabel}}); err != nil {
		return err
	}
	_, err := o.pools.Create(ctx, &mcfgv1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: role, Labels: map[string]string{mcfgv1.KubeletConfigRoleLabelPrefix + role: ""}},
		Spec: mcfgv1.MachineConfigPoolSpec{
			MachineConfigSelector: &metav1.LabelSelector{MatchLabels: roleLabel},
			NodeSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.RoleLabel(role): ""}},
		},
	})
	return err
}

func (o *Operator) wake() { o.loop.Wake(kit.Key{}) }

func (o *Operator) sync(ctx context.Context, _ kit.Key) kit.Outcome {
	start := time.Now()
	defer o.locked(func() { o.busy += time.Since(start) })
	for _, step := range []func(context.Context) error{o.generateLogging, o.renderPools, o.updatePools} {
		if err := step(ctx); apierrors.IsNotFound(err) {
			return kit.Waiting("Deleted", "the watch will tell")
		} else if err != nil {
			return kit.Failed(err)
		}
	}
	return kit.Done("Synced", "")
}

// Close stops the operator, and leaves its objects.
func (o *Operator) Close() { o.stop() }

// Hold keeps a node from finishing an update, until Release.
func (o *Operator) Hold(node string) { o.locked(func() { o.held[node] = true }) }

// Release undoes Hold.
func (o *Operator) Release(node string) {
	o.locked(func() { delete(o.held, node) })
	o.wake()
}

// Degrade makes a node's updates fail with the reason, except those back to the config that it runs. An empty reason mends it.
func (o *Operator) Degrade(node, reason string) {
	o.locked(func() { o.faults[node] = reason })
	o.wake()
}

// Reboots counts the updates that each node has finished.
func (o *Operator) Reboots() (byNode map[string]int) {
	o.locked(func() { byNode = maps.Clone(o.reboots) })
	return byNode
}

// Busy is the time that the simulation has spent at work.
func (o *Operator) Busy() (busy time.Duration) {
	o.locked(func() { busy = o.busy })
	return busy
}

func (o *Operator) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}
