package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/apply"
	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/internal/rules"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// pass is one sync of one provider.
type pass struct {
	*installer
	provider providers.Provider
	spec     *providers.Spec
	status   *providers.Status
	kind     providerKind
	memory   *memory
	cluster  rules.Cluster
	// installed is the version that ran when the sync began.
	installed string

	inputs *inputs.Inputs
	// loaded is nil while what was last rendered still holds.
	loaded      *release.Release
	fingerprint string
}

type phase struct {
	name providers.Phase
	// reason is for the errors that bring none.
	reason string
	run    func(context.Context) error
}

func (in *installer) sync(ctx context.Context, provider providers.Provider) kit.Outcome {
	if outcome, running := in.original.Running(); running {
		return outcome
	}
	p := &pass{installer: in, provider: provider, kind: in.kinds[provider.Type()], memory: in.remember(provider)}
	defer p.memory.sweep(false)
	p.spec, p.status = provider.Parts()
	p.cluster = rules.Cluster{Providers: in.providers(), Entries: in.entries.List()}
	p.installed = p.cluster.InstalledVersion(provider)

	phases := []phase{
		{providers.PhasePreflight, kit.ReasonRetrying, p.preflight},
		{providers.PhaseFetch, providers.ReasonFetch, p.fetch},
		{providers.PhaseRender, providers.ReasonFetch, p.render},
		{providers.PhaseApply, providers.ReasonApply, p.apply},
		{providers.PhasePrune, providers.ReasonDeletion, p.prune},
		{providers.PhaseReport, kit.ReasonRetrying, p.report},
	}
	if provider.GetDeletionTimestamp() != nil {
		phases = []phase{{providers.PhaseDelete, providers.ReasonDeletion, p.delete}}
	}
	for _, phase := range phases {
		p.status.Phase = phase.name
		ctx, end := kit.Phase(ctx, strings.ToLower(string(phase.name)))
		err := phase.run(ctx)
		if end(); err != nil {
			return p.repairMeanwhile(ctx, p.conclude(problem.Of(err, phase.reason)))
		}
	}
	return kit.Done(providers.ReasonAvailable, "%s is installed and available", p.spec.Version)
}

func (p *pass) upgrading() bool { return p.installed != "" && p.installed != p.spec.Version }

func (p *pass) preflight(ctx context.Context) error {
	if err := p.kind.setFinalizer(ctx, p.provider, true); err != nil {
		return err
	}
	if err := p.cluster.Preflight(p.provider); err != nil {
		return err
	}
	configMap, found := p.settings.Get(p.service.Namespace, inputs.ServiceName)
	if !found {
		// Going on without it would undo the image overrides.
		return problem.Stalled(providers.ReasonInputMissing, "the chart's ConfigMap %s/%s does not exist: upgrade the chart to restore it", p.service.Namespace, inputs.ServiceName)
	}
	settings, err := inputs.ParseSettings(configMap)
	if err != nil {
		return err
	}
	settings.Getenv = os.Getenv
	if p.inputs, err = inputs.Gather(ctx, p.provider, settings, p.memory, &p.network); err != nil {
		return err
	}
	if err := p.awaitCore(); err != nil {
		return err
	}
	p.setCondition(providers.ConditionPreflight, metav1.ConditionTrue, providers.ReasonPreflightPassed, "all checks passed")
	return nil
}

// awaitCore holds back an install or an upgrade, but never a repair. It asks whether the core runs, not whether its spec is valid.
func (p *pass) awaitCore() error {
	if p.provider.Type() == providers.Core || p.installed != "" && !p.upgrading() {
		return nil
	}
	core := p.cluster.Core()
	if core == nil || core.GetDeletionTimestamp() != nil {
		return problem.Waiting(providers.ReasonWaitingForCore, "there is no CoreProvider named %s, or it is being deleted", providers.CoreName)
	}
	if _, status := core.Parts(); status.InstalledVersion == "" || !p.applier.Running(status.Inventory) {
		return problem.Waiting(providers.ReasonWaitingForCore, "%s is not running yet", providers.Describe(core))
	}
	return nil
}

func (p *pass) fetch(ctx context.Context) error {
	if p.spec.Version == "" {
		if err := p.pinVersion(ctx); err != nil || p.loaded != nil {
			return err
		}
	}
	stored, err := p.inputs.Stored(p.spec.Version)
	if err != nil {
		return err
	}
	if stored != nil && p.memory.rendered != nil && p.memory.rendered.fingerprint == p.inputs.Fingerprint(stored) {
		return nil
	}
	return p.load(ctx)
}

// pinVersion fills in spec.version, so that nothing ever upgrades by itself.
func (p *pass) pinVersion(ctx context.Context) error {
	if p.installed != "" {
		return p.kind.writeVersion(ctx, p.provider, p.installed)
	}
	newest, downloaded, err := p.inputs.Newest(ctx, p.cluster.CoreContract(p.provider))
	if err == nil {
		err = p.kind.writeVersion(ctx, p.provider, newest.Version)
	}
	if err != nil {
		return err
	}
	return p.keep(ctx, newest, downloaded)
}

func (p *pass) load(ctx context.Context) error {
	loaded, downloaded, err := p.inputs.Load(ctx, p.spec.Version)
	if err != nil {
		return err
	}
	return p.keep(ctx, loaded, downloaded)
}

// keep sees to it that a ConfigMap holds the release for this source.
func (p *pass) keep(ctx context.Context, loaded *release.Release, downloaded bool) error {
	stored, err := p.inputs.Stored(loaded.Version)
	switch {
	case err != nil:
	case downloaded:
		var kept *corev1.ConfigMap
		if _, err = release.ParseMetadata(loaded.Metadata); err != nil {
			// Such as a proxy's login page, which must not be kept in place of the release.
			return problem.Of(err, providers.ReasonFetch).Unwatched()
		}
		if kept, err = p.inputs.Keep(loaded); err == nil {
			stored, err = p.live.Headers.ApplyFields(ctx, kept.Namespace, kept.Name, kept)
		}
	case p.inputs.Unbound(stored):
		stored, err = p.live.Headers.Patch(ctx, stored.Namespace, stored.Name, map[string]any{
			"metadata": map[string]any{"annotations": map[string]string{inputs.KeyAnnotation: p.inputs.Key(loaded.Version)}},
		})
	}
	if err != nil {
		return fmt.Errorf("keep the release: %w", err)
	}
	p.loaded, p.fingerprint = loaded, p.inputs.Fingerprint(stored)
	return nil
}

func (p *pass) render(context.Context) error {
	if p.loaded != nil {
		p.memory.rendered = nil
		contract, err := p.loaded.Contract()
		if err != nil {
			return err
		}
		output, err := p.inputs.Render(p.loaded)
		if err != nil {
			return err
		}
		p.memory.rendered = &rendered{
			Set:         apply.NewSet(p.provider, p.spec.Version, output, p.inputs.Configuration()),
			fingerprint: p.fingerprint, contract: contract, digest: p.loaded.Digest(), warnings: output.Warnings,
		}
	}
	p.noteWarnings(p.memory.rendered.warnings)
	if p.installed == p.spec.Version {
		return nil
	}
	return p.cluster.CheckContract(p.provider, p.spec.Version, p.memory.rendered.contract)
}

// plan renders again if it needs what was dropped from memory.
func (p *pass) plan(ctx context.Context, mode apply.Mode) (*apply.Plan, error) {
	plan, err := p.applier.Plan(ctx, p.memory.rendered.Set, mode, p.status.Inventory)
	if errors.Is(err, apply.ErrHollow) {
		if err = p.load(ctx); err == nil {
			err = p.render(ctx)
		}
		if err == nil {
			plan, err = p.applier.Plan(ctx, p.memory.rendered.Set, mode, p.status.Inventory)
		}
	}
	if absent, ok := errors.AsType[apply.NotServedError](err); ok {
		return nil, p.awaitAPI(ctx, absent)
	}
	return plan, err
}
