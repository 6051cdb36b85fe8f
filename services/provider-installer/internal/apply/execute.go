package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
)

// Check has the API server try the writes to a provider that runs, so that a refusal leaves it wholly as it was.
// It leaves out CRDs: trying one costs as much as writing it, and they are written before any pod changes.
func (a *Applier) Check(ctx context.Context, plan *Plan) error {
	all := slices.Concat(plan.changes, plan.postponed)
	if plan.mode == Install || plan.Empty() || len(all) < 2 {
		return nil
	}
	return each(all, func(_ int, c *change) error {
		// What another tool made is checked only by the write, as its fields are not ours yet.
		if c.object.wave == definitions || c.object.wave == ownResources || c.inherited() {
			return nil
		}
		if _, err := c.kind.headers.CheckApply(ctx, c.content.GetNamespace(), c.content.GetName(), c.content.Object); !c.needsReplacing(err) {
			return c.explain(err)
		}
		return nil
	})
}

// Execute makes the plan's writes, wave by wave.
func (a *Applier) Execute(ctx context.Context, plan *Plan) error {
	// Objects are migrated while the old conversion webhook still runs.
	for _, c := range plan.changes {
		if c.outdated != nil {
			if err := a.migrate(ctx, c.outdated); err != nil {
				return fmt.Errorf("migrate the objects of %s: %w", c.content.GetName(), err)
			}
		}
	}
	waves := [][]wave{{foundations, definitions}, {workloads}, {ownResources}, {entrances}}
	if plan.mode == Install {
		// With nothing to harm, the pods may be scheduled while the slow CRDs are written.
		waves = [][]wave{{foundations}, {workloads, definitions}, {ownResources}, {entrances}}
	}
	for _, together := range waves {
		var changes []*change
		for _, wave := range together {
			changes = append(changes, slices.DeleteFunc(slices.Clone(plan.changes), func(c *change) bool { return c.object.wave != wave })...)
		}
		if err := each(changes, func(_ int, c *change) error { return c.explain(a.write(ctx, c)) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) write(ctx context.Context, c *change) error {
	if c.kind == nil {
		return errors.New("its CustomResourceDefinition is not served yet")
	}
	if c.inherited() {
		if err := a.takeFields(ctx, c); err != nil {
			return err
		}
	}
	namespace, name := c.content.GetNamespace(), c.content.GetName()
	written, err := c.kind.headers.ApplyFields(ctx, namespace, name, c.content.Object)
	if c.needsReplacing(err) {
		if err = c.kind.headers.Delete(ctx, c.object.live); err == nil {
			written, err = c.kind.headers.ApplyFields(ctx, namespace, name, c.content.Object)
		}
	}
	if err == nil {
		c.object.live, _ = a.trim(written)
	}
	return err
}

// needsReplacing recognises a binding to another role. It can't be changed, and making it anew loses nothing.
func (c *change) needsReplacing(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || c.object.live == nil || render.KindOf(c.content).Group != render.RBACGroup || refusal.ErrStatus.Details == nil {
		return false
	}
	causes := refusal.ErrStatus.Details.Causes
	return len(causes) == 1 && causes[0].Field == "roleRef"
}

func (c *change) explain(err error) error {
	if err == nil {
		return nil
	}
	// The server reports an unknown or mistyped field of an apply as an error of its own.
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(err.Error(), "failed to create typed patch object") {
		hint := ""
		if c.object.live != nil && c.object.wave != definitions && strings.Contains(err.Error(), "immutable") {
			hint = "; delete it, and it is made anew"
		}
		if render.KindOf(c.content) == render.SecretKind {
			err = errors.New("the answer is withheld, as it may quote the data; check that each value under data is base64")
		}
		return problem.Stalled(providers.ReasonApply, "the API server refuses %s%s: %w", c.object.component(), hint, err).Unwatched()
	}
	return fmt.Errorf("apply %s: %w", c.object.component(), err)
}

// Difference is an object as it is and as it would be. Before is nil for a new one.
type Difference struct {
	Component     providers.Component
	Before, After *unstructured.Unstructured
}

// Preview has the API server try each of the plan's writes.
func (a *Applier) Preview(ctx context.Context, plan *Plan) ([]Difference, error) {
	differences := make([]Difference, len(plan.changes))
	return differences, each(plan.changes, func(i int, c *change) (err error) {
		d := &differences[i]
		if d.Component, d.After = c.object.component(), c.content; c.object.live == nil {
			return nil
		}
		if d.Before, err = c.kind.whole.Fetch(ctx, d.Component.Namespace, d.Component.Name); err != nil {
			return err
		}
		if c.outdated != nil {
			return nil // The server would refuse it until its objects are migrated.
		}
		tried, err := c.kind.whole.CheckApply(ctx, d.Component.Namespace, d.Component.Name, c.content.Object)
		if c.needsReplacing(err) {
			return nil
		}
		d.After = tried
		return c.explain(err)
	})
}
