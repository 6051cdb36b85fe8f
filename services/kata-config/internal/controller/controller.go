// Package controller reconciles KataConfigs.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/kata-config/facts"
	"shoal.dev/services/kata-config/internal/monitor"
	"shoal.dev/services/kata-config/internal/report"
	"shoal.dev/services/kata-config/internal/takeover"
	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/adapter"
)

const originalLease = "290f4947.kataconfiguration.openshift.io"

var waitingForReboot = labels.SelectorFromSet(labels.Set{translate.ProgressLabel: "waiting_for_reboot"})

type controller struct {
	objects  *kit.Store[*kataconfig.KataConfig]
	facts    *facts.Watcher
	rollouts *adapter.Rollouts
	original *kit.Original
	classes  takeover.Classes
	monitor  *monitor.Monitor
}

// SetUp declares the service's watches and its work.
func SetUp(service *kit.Service, settings facts.Settings) error {
	if settings.DefaultImage == "" {
		return errors.New("--default-image is required")
	}
	c := &controller{
		objects:  kit.Watch[*kataconfig.KataConfig](service, "kataconfigs", kit.Filter{Optional: true}),
		facts:    facts.Watch(service, settings),
		original: kit.WatchOriginal(service, "the sandboxed-containers operator", "", originalLease),
		classes:  takeover.WatchClasses(service),
		monitor:  monitor.Watch(service, settings.OriginalNamespace, settings.MonitorImage),
	}
	c.rollouts = c.facts.Rollouts
	// One worker, so that two KataConfigs can't both be followed.
	loop := kit.Reconcile(service, kit.Reconciler[*kataconfig.KataConfig]{Objects: c.objects, Sync: c.sync, Record: c.record, StatusInterval: 500 * time.Millisecond})
	loop.WakeAllOn(c.facts, c.original, c.classes, c.monitor)
	c.objects.OnChange(func(change kit.Change[*kataconfig.KataConfig]) {
		if change.New == nil {
			loop.WakeAll()
		}
	})
	return nil
}

func (c *controller) sync(ctx context.Context, object *kataconfig.KataConfig) kit.Outcome {
	if outcome, running := c.original.Running(); running {
		return outcome
	}
	if followed := c.followed(object); followed.Name != object.Name {
		return c.refuse(ctx, object, followed)
	}
	work := c.install
	if object.DeletionTimestamp != nil {
		work = c.uninstall
	}
	outcome := work(ctx, object)

	rollout := c.rollouts.Of(object)
	report.Nodes(&object.Status, rollout, c.rollouts.Nodes(rollout), c.rollouts.NodesMatching(waitingForReboot))
	switch {
	case outcome.State != kit.StateDone || object.DeletionTimestamp != nil || rollout == nil:
		return outcome
	case object.Status.KataNodes.ReadyNodeCount != int(rollout.Status.Nodes.Updated):
		// The watch on Nodes is behind that on rollouts, or ahead of it.
		return kit.Waiting("Progressing", "counting the nodes of RuntimeRollout %s", rollout.Name)
	case object.Spec.KataConfigPoolSelector != nil && rollout.Spec.MachineConfig != nil && rollout.Spec.MachineConfig.Pool == v1alpha1.MasterPool:
		return kit.Done(outcome.Reason, "%s; spec.kataConfigPoolSelector has no effect on a converged cluster", outcome.Message)
	}
	return outcome
}

func (c *controller) record(object *kataconfig.KataConfig, outcome kit.Outcome) {
	if outcome.Reason == "OriginalRunning" {
		report.BesideOriginal(object, outcome)
		return
	}
	rollout := c.rollouts.Of(object)
	report.Outcome(object, outcome, rollout != nil && rollout.Status.LastGoodRevision != "")
	known := c.facts.Of(object)
	report.Gates(object, known.Gates, known.Rollout)
}

// followed is the KataConfig that has the rollout, or else the finalizer, or else the oldest.
func (c *controller) followed(object *kataconfig.KataConfig) *kataconfig.KataConfig {
	rank := func(candidate *kataconfig.KataConfig) int {
		switch {
		case c.rollouts.Of(candidate) != nil:
			return 0
		case slices.Contains(candidate.Finalizers, kataconfig.Finalizer):
			return 1
		}
		return 2
	}
	return slices.MinFunc(append(c.objects.List(), object), func(a, b *kataconfig.KataConfig) int {
		return cmp.Or(rank(a)-rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
}

// refuse drops the finalizer of a second KataConfig that was copied from the first.
func (c *controller) refuse(ctx context.Context, object, followed *kataconfig.KataConfig) kit.Outcome {
	if err := c.objects.RemoveFinalizer(ctx, object, kataconfig.Finalizer); err != nil {
		return kit.Failed(err)
	}
	report.Nodes(&object.Status, nil, nil, nil)
	return kit.Stalled("SecondKataConfig", "a cluster follows one KataConfig, and that is %s: edit that one and delete this, which changes nothing", followed.Name)
}

func (c *controller) install(ctx context.Context, object *kataconfig.KataConfig) kit.Outcome {
	known := c.facts.Of(object)
	spec, obstacle := translate.Rollout(object, known)
	if obstacle != nil {
		return obstacle.Outcome
	}
	if rival := c.rollouts.Rival(object, &spec); rival != "" {
		return kit.Stalled("PayloadConflict", "%s installs the same payload, and either one's clean-up would remove the other's files: "+
			"set a spec.kataConfigPoolSelector that excludes the other's nodes", rival)
	}
	if known.Rollout == nil {
		if outcome, current := c.facts.AwaitGates(ctx, known.Gates); !current {
			return outcome
		}
	}
	if err := c.objects.AddFinalizer(ctx, object, kataconfig.Finalizer); err != nil {
		return kit.Failed(err)
	}
	outcome := c.ensure(ctx, object, spec)
	if outcome.State == kit.StateDone {
		return c.peerPods(object, outcome)
	}
	return outcome
}

// ensure gives the KataConfig its rollout and what goes with it, and takes over the original's objects.
func (c *controller) ensure(ctx context.Context, object *kataconfig.KataConfig, spec v1alpha1.RuntimeRolloutSpec) kit.Outcome {
	if err := c.classes.Free(ctx); err != nil {
		return kit.Failed(err)
	}
	outcome := c.rollouts.Ensure(ctx, object, spec)
	if rollout := c.rollouts.Of(object); rollout == nil || rollout.Status.Revision == "" || !translate.Packaged(&spec) {
		return outcome
	}
	// The rollout holds its payload by now. Deleting the DaemonSet's pods changes nothing on a node.
	for _, installer := range c.facts.Installer.List() {
		if err := c.facts.Installer.Delete(ctx, installer); err != nil {
			return kit.Failed(fmt.Errorf("delete DaemonSet %s: %w", kit.KeyOf(installer), err))
		}
	}
	if err := c.monitor.Ensure(ctx); err != nil {
		return kit.Failed(err)
	}
	return outcome
}

// peerPods follows the local runtime, whose outcome it passes on unless there is more to wait for.
func (c *controller) peerPods(object *kataconfig.KataConfig, local kit.Outcome) kit.Outcome {
	if !object.Spec.EnablePeerPods {
		return local
	}
	return kit.Waiting("PeerPodsUnavailable", "spec.enablePeerPods is set, but this release of Shoal has no peer pods; the class %s is ready: %s", translate.Class, local.Message)
}

func (c *controller) uninstall(ctx context.Context, object *kataconfig.KataConfig) kit.Outcome {
	rollout := c.rollouts.Of(object)
	adopts := rollout == nil || rollout.DeletionTimestamp == nil && translate.Packaged(&rollout.Spec)
	if adopts && c.facts.Unadopted() && slices.Contains(object.Finalizers, kataconfig.Finalizer) {
		return c.adoptDeleted(ctx, object)
	}
	outcome, released := c.rollouts.Remove(ctx, object, object.Spec.Strategy)
	if !released {
		return outcome
	}
	// A rollout that outlives the KataConfig API keeps its monitor.
	if c.rollouts.Of(object) == nil {
		if err := errors.Join(c.monitor.Remove(ctx), c.classes.Free(ctx)); err != nil {
			return kit.Failed(err)
		}
	}
	if err := c.objects.RemoveFinalizer(ctx, object, kataconfig.Finalizer); err != nil {
		return kit.Failed(err)
	}
	return outcome
}

// adoptDeleted is for a KataConfig whose deletion began under the original.
func (c *controller) adoptDeleted(ctx context.Context, object *kataconfig.KataConfig) (outcome kit.Outcome) {
	if deleted, err := c.rollouts.APIDeleted(ctx); err != nil {
		return kit.Failed(err)
	} else if deleted {
		// The rollout will outlive it, and must be what the KataConfig asked for.
		outcome = c.install(ctx, object)
	} else if spec, obstacle := translate.Removal(c.facts.Of(object)); obstacle != nil {
		return obstacle.Outcome
	} else {
		outcome = c.ensure(ctx, object, spec)
	}
	if outcome.State != kit.StateDone {
		return outcome
	}
	return kit.Waiting("Uninstalling", "taking over the original's installation")
}
