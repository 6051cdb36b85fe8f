package machineconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

func init() { kit.Register(mcfgv1.Install) }

// Installer reads and writes the MCO's objects.
type Installer struct {
	nodes *kit.Cache[Node]
	// configs has a summary of every MachineConfig, and own the whole of those that rollouts made.
	configs *kit.Cache[Config]
	own     *kit.Store[*mcfgv1.MachineConfig]
	pools   *kit.Store[*mcfgv1.MachineConfigPool]
	logging *kit.Store[*mcfgv1.ContainerRuntimeConfig]
}

type watch interface {
	Notify(func())
	Synced() bool
	Served() bool
}

// Watch starts the installer's watches, which call wake on any change.
func Watch(service *kit.Service, nodes *kit.Client[*corev1.Node], wake func()) *Installer {
	optional := kit.Filter{Optional: true}
	i := &Installer{
		nodes:   kit.WatchAs(service, nodes, kit.Filter{}, func(node *corev1.Node) (Node, bool) { return nodeOf(node), true }),
		own:     kit.Watch[*mcfgv1.MachineConfig](service, "machineconfigs", kit.Filter{Optional: true, Labels: kit.HasLabel(v1alpha1.RolloutLabel)}),
		pools:   kit.Watch[*mcfgv1.MachineConfigPool](service, "machineconfigpools", optional),
		logging: kit.Watch[*mcfgv1.ContainerRuntimeConfig](service, "containerruntimeconfigs", optional),
	}
	i.configs = kit.WatchAs(service, i.own.Client, optional, func(config *mcfgv1.MachineConfig) (Config, bool) { return configOf(config), true })
	for _, w := range i.watches() {
		w.Notify(wake)
	}
	return i
}

func (i *Installer) watches() []watch { return []watch{i.nodes, i.configs, i.own, i.pools, i.logging} }

// Synced says that the caches are filled.
func (i *Installer) Synced() bool {
	return !slices.ContainsFunc(i.watches(), func(w watch) bool { return !w.Synced() })
}

// Served says that the cluster has the machine-config API.
func (i *Installer) Served() bool {
	return !slices.ContainsFunc(i.watches(), func(w watch) bool { return !w.Served() })
}

// Observe reads the caches.
func (i *Installer) Observe(spec *v1alpha1.MachineConfig) Cluster {
	cluster := Cluster{Nodes: i.nodes.List(), Pools: map[string]*mcfgv1.MachineConfigPool{}, Configs: map[string]Config{}}
	for _, pool := range i.pools.List() {
		cluster.Pools[pool.Name] = pool
	}
	for _, config := range i.configs.List() {
		cluster.Configs[config.Name] = config
	}
	if spec.Logging != nil {
		cluster.Logging, _ = i.logging.Get("", spec.Logging.Name)
	}
	return cluster
}

// Apply writes the rollout's objects. The pool goes first, so that a pause holds before there is anything to roll out.
func (i *Installer) Apply(ctx context.Context, rollout *v1alpha1.RuntimeRollout) (err error) {
	spec := rollout.Spec.MachineConfig
	if spec.Pool == v1alpha1.MasterPool {
		err = i.pauseMaster(ctx, rollout.Spec.Strategy.Paused)
	} else {
		pool, unclaimed := desiredPool(rollout)
		_, err = i.pools.Adopt(ctx, pool, unclaimed...)
	}
	if err != nil {
		return err
	}
	// Once it exists it stays, since removing it would reboot the nodes once more.
	if spec.Logging != nil {
		if _, exists := i.logging.Get("", spec.Logging.Name); exists || spec.Logging.Level != v1alpha1.DefaultLogLevel {
			if _, err := i.logging.Adopt(ctx, desiredLogging(rollout)); err != nil {
				return err
			}
		}
	}
	_, err = i.own.Adopt(ctx, desiredConfig(rollout), "spec.fips", "spec.kernelType", "spec.baseOSExtensionsContainerImage")
	return err
}

// pauseMaster applies that one field, or withdraws it. A pause that someone else has set stays.
func (i *Installer) pauseMaster(ctx context.Context, paused bool) error {
	pool, exists := i.pools.Get("", v1alpha1.MasterPool)
	if !exists || i.pools.Owns(pool) == paused && (!paused || pool.Spec.Paused) {
		return nil
	}
	fields := map[string]any{"apiVersion": mcfgv1.GroupVersion.String(), "kind": "MachineConfigPool"}
	if paused {
		fields["spec"] = map[string]bool{"paused": true}
	}
	if _, err := i.pools.ApplyFields(ctx, "", pool.Name, fields); err != nil {
		return fmt.Errorf("set spec.paused of MachineConfigPool %s: %w", pool.Name, err)
	}
	return nil
}

// Withdraw deletes the rollout's objects, and says whether they are gone.
func (i *Installer) Withdraw(ctx context.Context, rollout *v1alpha1.RuntimeRollout) (gone bool, err error) {
	logging, loggingErr := withdraw(ctx, i.logging, rollout.Name)
	configs, configErr := withdraw(ctx, i.own, rollout.Name)
	pools, poolErr := withdraw(ctx, i.pools, rollout.Name)
	err = errors.Join(loggingErr, configErr, poolErr)
	// Any sooner, and the MCO would begin the very install that the pause was holding back.
	if spec := rollout.Spec.MachineConfig; err == nil && spec.Pool == v1alpha1.MasterPool && configs == 0 {
		if pool, exists := i.pools.Get("", spec.Pool); exists && !renders(pool, spec.Name) {
			err = i.pauseMaster(ctx, false)
		}
	}
	return err == nil && logging+configs+pools == 0, err
}

func withdraw[T kit.Object](ctx context.Context, store *kit.Store[T], rollout string) (remaining int, err error) {
	for _, object := range store.List() {
		if object.GetLabels()[v1alpha1.RolloutLabel] == rollout {
			remaining++
			if err := store.Delete(ctx, object); err != nil {
				return remaining, fmt.Errorf("delete %s %s: %w", store.Kind().Kind, object.GetName(), err)
			}
		}
	}
	return remaining, nil
}
