package controller

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const maxWarnings = 20

// report closes the inventory on what is left after pruning.
func (p *pass) report(context.Context) error {
	p.status.Inventory = p.memory.rendered.Components()
	return nil
}

func (p *pass) noteInstalled() {
	version, applied := p.spec.Version, p.memory.rendered
	if p.upgrading() {
		p.setCondition(providers.ConditionUpgraded, metav1.ConditionTrue, providers.ConditionUpgraded, "upgraded from "+p.installed+" to "+version)
	} else if meta.IsStatusConditionFalse(p.status.Conditions, providers.ConditionUpgraded) {
		meta.RemoveStatusCondition(&p.status.Conditions, providers.ConditionUpgraded)
	}
	p.setCondition(providers.ConditionInstalled, metav1.ConditionTrue, providers.ConditionInstalled, version+" is applied")
	p.installed, p.status.InstalledVersion, p.status.Contract = version, version, applied.contract
	p.status.Source, p.status.ComponentsDigest = p.inputs.Address, applied.digest
}

func (p *pass) noteWarnings(warnings []string) {
	var shown []string
	for _, warning := range warnings[:min(len(warnings), maxWarnings)] {
		warning = kit.Truncate(p.redact(warning), 512)
		if shown = append(shown, warning); !slices.Contains(p.status.Warnings, warning) {
			p.service.Warn(p.provider, "NoEffect", warning)
		}
	}
	p.status.Warnings = shown
}

func (p *pass) redact(message string) string {
	if p.inputs == nil {
		return message
	}
	return render.Redact(message, p.inputs.Variables)
}

// conclude turns what ended a sync into its outcome, and into the Cluster API operator's condition for that phase.
func (p *pass) conclude(ended *problem.Error) kit.Outcome {
	if apierrors.IsConflict(ended) {
		return kit.Failed(ended)
	}
	reason, message := ended.Reason, p.redact(ended.Error())
	if p.upgrading() && reason == providers.ReasonApply {
		reason = providers.ReasonUpgrade
	}
	var outcome kit.Outcome
	switch ended.Remedy {
	case problem.Fix:
		outcome = kit.Stalled(reason, "%s", message)
	case problem.Wait:
		outcome = kit.Waiting(reason, "%s", message)
	default:
		outcome = kit.Failed(errors.New(message))
		outcome.Reason = reason
	}

	aboutPods := slices.Contains([]string{providers.ReasonRollingOut, providers.ReasonReplicasUnavailable, providers.ReasonRolloutStuck}, reason)
	switch {
	case p.status.Phase == providers.PhasePreflight || reason == providers.ReasonGitHubToken || reason == providers.ReasonFetchConfig:
		p.setCondition(providers.ConditionPreflight, metav1.ConditionFalse, reason, outcome.Message)
	case p.upgrading() && p.status.Phase != providers.PhaseDelete:
		p.setCondition(providers.ConditionUpgraded, metav1.ConditionFalse, reason, outcome.Message)
	case !aboutPods && reason != providers.ReasonInUse:
		p.setCondition(providers.ConditionInstalled, metav1.ConditionFalse, reason, outcome.Message)
	}
	return outcome.RecheckAfter(ended.Recheck)
}

func (p *pass) setCondition(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: p.provider.GetGeneration(),
	})
}

// validReason is the rule of metav1.Condition.
var validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`)

func record(provider providers.Provider, outcome kit.Outcome) {
	health := provider.Health()
	// The Cluster API operator before v0.24 left reasons that are empty or free text, which would have the write refused.
	for i, condition := range health.Conditions {
		if !validReason.MatchString(condition.Reason) {
			health.Conditions[i].Reason, health.Conditions[i].Message = condition.Type, cmp.Or(condition.Message, condition.Reason)
		}
	}
	if outcome.Reason == "OriginalRunning" && meta.FindStatusCondition(health.Conditions, v1alpha1.ConditionReady) != nil {
		// Ready is still the original's, which would answer each change of it with a change of its own.
		meta.SetStatusCondition(&health.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionReconciling, Status: metav1.ConditionTrue, Reason: outcome.Reason, Message: outcome.Message,
		})
		return
	}
	outcome.Record(health, provider.GetGeneration())
}
