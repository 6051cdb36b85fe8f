package controller

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/internal/apply"
	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// originalHashAnnotation is on each provider that the Cluster API operator has installed.
const originalHashAnnotation = "operator.cluster.x-k8s.io/applied-spec-hash"

// apply takes an upgrade in two halves. Until the new controller is ready, the old one keeps
// its webhooks, rights and storage versions, and status keeps its version to go back to.
func (p *pass) apply(ctx context.Context) error {
	mode := apply.Maintain
	if p.installed == "" {
		mode = apply.Install
	} else if p.upgrading() || p.status.ComponentsDigest != "" && p.status.ComponentsDigest != p.memory.rendered.digest {
		if err := p.applyAs(ctx, apply.Bridge); err != nil {
			return err
		}
		if waiting := p.applier.RolledOut(p.memory.rendered.Set); waiting != nil {
			if waiting.Remedy == problem.Fix && p.upgrading() {
				return fmt.Errorf("%w; to go back, set spec.version to %s", waiting, p.installed)
			}
			return waiting
		}
	}
	if err := p.applyAs(ctx, mode); err != nil {
		return err
	}
	p.memory.applied = p.memory.rendered.Set
	p.noteInstalled()
	if p.memory.rendered.Hollow() {
		// The runtime would take minutes to hand back what parsing has left.
		time.AfterFunc(time.Second, debug.FreeOSMemory)
	}
	if waiting := p.applier.RolledOut(p.memory.rendered.Set); waiting != nil {
		return waiting
	}
	return nil
}

func (p *pass) applyAs(ctx context.Context, mode apply.Mode) error {
	plan, err := p.plan(ctx, mode)
	if err != nil {
		return err
	}
	if !plan.Empty() && p.memory.applied != p.memory.rendered.Set {
		// Also if the check fails: the fix for an immutable field is to delete the object, which must not come back as it was.
		p.memory.applied = nil
	}
	if err := p.applier.Check(ctx, plan); err != nil {
		return err
	}
	if len(p.status.Inventory) == 0 && p.provider.GetAnnotations()[originalHashAnnotation] != "" {
		if err := p.dropOriginalCaches(ctx); err != nil {
			return err
		}
	}
	inventory := apply.Union(p.memory.rendered.Components(), p.status.Inventory)
	grown := len(inventory) > len(p.status.Inventory)
	p.status.Inventory = inventory
	if grown && !plan.Empty() {
		// Recorded first, so that nothing is left behind whenever the process ends.
		record(p.provider, kit.Waiting(providers.ReasonRollingOut, "applying %s", p.spec.Version))
		if err := p.kind.writeStatus(ctx, p.provider); err != nil {
			return err
		}
	}
	return p.applier.Execute(ctx, plan)
}

// repairMeanwhile keeps the last applied release whole while a newer spec, or a deletion, can't go ahead.
func (p *pass) repairMeanwhile(ctx context.Context, outcome kit.Outcome) kit.Outcome {
	// An object of the same name may have replaced the one that applied it, and its inventory starts empty.
	if p.memory.applied == nil || len(p.status.Inventory) == 0 {
		return outcome
	}
	plan, err := p.applier.Plan(ctx, p.memory.applied, apply.Maintain, p.status.Inventory)
	if err == nil {
		err = p.applier.Execute(ctx, plan)
	}
	if err != nil {
		// Status keeps to the first cause. The error is not shown, as it may quote a Secret's earlier values.
		return outcome.RecheckAfter(time.Minute)
	}
	return outcome
}

// dropOriginalCaches deletes the Cluster API operator's copies of rendered releases, which hold old credentials.
func (p *pass) dropOriginalCaches(ctx context.Context) error {
	secrets := kit.NewClientFor[*metav1.PartialObjectMetadata](p.service.API, corev1.SchemeGroupVersion.WithKind("Secret"), "secrets")
	all, err := secrets.FetchAll(ctx, kit.Filter{Namespace: p.provider.GetNamespace()})
	for _, secret := range all {
		owned := slices.ContainsFunc(secret.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == p.provider.GetUID() })
		if err == nil && owned && strings.HasSuffix(secret.Name, "-cache") && secret.Labels[providers.ProviderLabel] == "" {
			err = secrets.Delete(ctx, secret)
		}
	}
	return err
}

// awaitAPI watches CRDs for as long as one is missing.
func (p *pass) awaitAPI(ctx context.Context, absent apply.NotServedError) error {
	waiting := problem.Waiting(providers.ReasonWaitingForAPI, "%w, which the release needs: install what provides it", absent)
	if absent.Kind.Group == render.CertManagerGroup {
		waiting = problem.Waiting(providers.ReasonWaitingForCertManager, "the release needs cert-manager, as %w: install it", absent)
	}
	definitions, err := read(ctx, p.memory, p.definitions, kit.Filter{})
	if err != nil {
		return err
	}
	// A CRD is served a little after its last event, and an aggregated API has none.
	delay := time.Minute
	for _, definition := range definitions {
		if strings.HasSuffix(definition.Name, "."+absent.Kind.Group) {
			delay = min(delay, max(time.Since(definition.CreationTimestamp.Time)/4, 50*time.Millisecond))
		}
	}
	return waiting.After(delay)
}

func (p *pass) prune(ctx context.Context) error {
	set := p.memory.rendered.Set
	obsolete, err := p.applier.Obsolete(ctx, set, p.status.Inventory)
	if err == nil {
		err = p.applier.Remove(ctx, obsolete, false)
	}
	if err == nil {
		err = p.dropKept(ctx, p.inputs.Superseded(p.spec.Version))
	}
	return err
}

func (p *pass) dropKept(ctx context.Context, kept []*metav1.PartialObjectMetadata) error {
	for _, configMap := range kept {
		if err := p.live.Headers.Delete(ctx, configMap); err != nil {
			return fmt.Errorf("delete ConfigMap %s: %w", configMap.Name, err)
		}
	}
	return nil
}
