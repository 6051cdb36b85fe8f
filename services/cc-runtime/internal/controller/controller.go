// Package controller reconciles CcRuntimes.
package controller

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/services/cc-runtime/internal/progress"
	"shoal.dev/services/cc-runtime/internal/references"
	"shoal.dev/services/cc-runtime/internal/takeover"
	"shoal.dev/services/cc-runtime/translate"
	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/adapter"
)

type controller struct {
	objects   *kit.Store[*ccruntime.CcRuntime]
	rollouts  *adapter.Rollouts
	original  *kit.Original
	leftovers *takeover.Leftovers
	copies    *references.Copies
	// told holds the objects whose status has said that the original is running.
	told map[types.UID]bool
}

// SetUp declares the service's watches and its work.
func SetUp(service *kit.Service, originalNamespace, nodeNamespace string) {
	kit.Register(ccruntime.AddToScheme)
	c := &controller{
		objects:   kit.Watch[*ccruntime.CcRuntime](service, "ccruntimes", kit.Filter{Optional: true}),
		rollouts:  adapter.Watch(service, "CcRuntime", "ccruntimes."+ccruntime.GroupVersion.Group),
		original:  kit.WatchOriginal(service, "the Confidential Containers operator", "", "69bf4d38.confidentialcontainers.org"),
		leftovers: takeover.Watch(service),
		copies:    references.Watch(service, originalNamespace, nodeNamespace),
		told:      map[types.UID]bool{},
	}
	// One worker, as CcRuntimes share the copies and must see each other's rollouts.
	kit.Reconcile(service, kit.Reconciler[*ccruntime.CcRuntime]{
		Objects: c.objects, Sync: c.sync, Record: c.record, StatusInterval: 500 * time.Millisecond,
	}).WakeAllOn(c.rollouts, c.original, c.leftovers, c.copies)
}

// record says only once that the original is running. It erases what it doesn't know, and the two would take turns for ever.
func (c *controller) record(object *ccruntime.CcRuntime, outcome kit.Outcome) {
	if _, running := c.original.Running(); !running {
		clear(c.told)
	} else if len(object.Status.Conditions) > 0 {
		c.told[object.UID] = true
	} else if c.told[object.UID] {
		return
	}
	outcome.Record(object.Health(), object.Generation)
}

func (c *controller) sync(ctx context.Context, object *ccruntime.CcRuntime) kit.Outcome {
	if outcome, running := c.original.Running(); running {
		return outcome
	}
	work := c.install
	if object.DeletionTimestamp != nil {
		work = c.uninstall
	}
	outcome := work(ctx, object)
	outcome.Message = progress.InOwnTerms(outcome.Message)

	object.Status.RuntimeName = object.Spec.RuntimeName
	rollout := c.rollouts.Of(object)
	if rollout == nil || rollout.Status.Revision == "" {
		return outcome
	}
	progress.Update(&object.Status, rollout, c.rollouts.Nodes(rollout), c.rollouts.HasNode)
	if outcome.State != kit.StateDone || object.DeletionTimestamp != nil {
		return outcome
	}
	if object.Status.Installation.Completed.Count != int(rollout.Status.Nodes.Updated) {
		// The watch on Nodes is behind that on rollouts, or ahead of it.
		return kit.Waiting("Progressing", "counting the nodes of RuntimeRollout %s", rollout.Name)
	}
	object.Status.RuntimeClass = progress.Classes(rollout)
	return outcome
}

func (c *controller) install(ctx context.Context, object *ccruntime.CcRuntime) kit.Outcome {
	spec, err := translate.Rollout(object)
	if err != nil {
		return kit.Stalled("InvalidSpec", "%v", err)
	}
	if rival := c.rollouts.Rival(object, &spec); rival != "" {
		return kit.Stalled("PayloadConflict", "%s installs the same payload, and either one's clean-up would remove the other's files: "+
			"list all classes in one CcRuntime, or set a spec.ccNodeSelector that excludes the other's nodes", rival)
	}
	if err := c.objects.AddFinalizer(ctx, object, ccruntime.Finalizer); err != nil {
		return kit.Failed(err)
	}
	if outcome, provided := c.copies.Provide(ctx, &spec); !provided {
		return outcome
	}
	if outcome, retired := c.leftovers.Retire(ctx, object.Name, spec.Payload.Image); !retired {
		return outcome
	}
	outcome := c.rollouts.Ensure(ctx, object, spec)
	if outcome.Reason == "NoNodes" {
		outcome.Message = "no node matches spec.ccNodeSelector (" + metav1.FormatLabelSelector(spec.NodeSelector) + ")"
	}
	if outcome.State == kit.StateDone {
		if err := c.pruneCopies(ctx); err != nil {
			return outcome.Retry(err)
		}
	}
	return outcome
}

func (c *controller) uninstall(ctx context.Context, object *ccruntime.CcRuntime) kit.Outcome {
	if c.rollouts.Of(object) == nil && len(c.leftovers.Of(object.Name)) > 0 && slices.Contains(object.Finalizers, ccruntime.Finalizer) {
		return kit.Stalled("DeletedBeforeTakeover", "this CcRuntime was deleted before Shoal took it over: start the original again to uninstall, "+
			"or remove the finalizer %s to leave the runtime on the nodes", ccruntime.Finalizer)
	}
	outcome, released := c.rollouts.Remove(ctx, object, object.Spec.Strategy)
	if !released {
		// The uninstall pulls its images too. A source that is missing by now must not hold it up.
		if rollout := c.rollouts.Of(object); rollout != nil {
			if copied, _ := c.copies.Provide(ctx, &rollout.Spec); copied.State == kit.StateFailed {
				return copied
			}
		}
		return outcome
	}
	if err := c.pruneCopies(ctx); err != nil {
		return kit.Failed(err)
	}
	if err := c.objects.RemoveFinalizer(ctx, object, ccruntime.Finalizer); err != nil {
		return kit.Failed(err)
	}
	return outcome
}

// pruneCopies waits while any node has an earlier revision, whose uninstall may need what no spec names any more.
func (c *controller) pruneCopies(ctx context.Context) error {
	var specs []*v1alpha1.RuntimeRolloutSpec
	for _, rollout := range c.rollouts.All() {
		outdated := func(count v1alpha1.RevisionCount) bool { return count.Revision != rollout.Status.Revision }
		if rollout.Status.ObservedGeneration != rollout.Generation || slices.ContainsFunc(rollout.Status.Revisions, outdated) {
			return nil
		}
		specs = append(specs, &rollout.Spec)
	}
	for _, object := range c.objects.List() {
		if spec, err := translate.Rollout(object); err == nil && object.DeletionTimestamp == nil {
			specs = append(specs, &spec)
		}
	}
	return c.copies.Prune(ctx, specs...)
}
