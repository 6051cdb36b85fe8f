// Package rules decides, from the cluster's providers alone, whether one of them may be installed or upgraded.
package rules

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// Entry is what clusterctl's inventory says of a provider.
type Entry struct{ Namespace, Label, Version string }

// EntryOf reads one.
func EntryOf(entry *unstructured.Unstructured) Entry {
	version, _ := entry.Object["version"].(string)
	return Entry{entry.GetNamespace(), entry.GetName(), version}
}

// Cluster is all provider objects, and clusterctl's inventory.
type Cluster struct {
	Providers []providers.Provider
	Entries   []Entry
}

func label(provider providers.Provider) string {
	return provider.Type().ManifestLabel(provider.GetName())
}

// InstalledVersion falls back on clusterctl's inventory, which outlasts the status in a restore from backup.
func (c Cluster) InstalledVersion(provider providers.Provider) string {
	_, status := provider.Parts()
	for _, entry := range c.Entries {
		if entry.Namespace == provider.GetNamespace() && entry.Label == label(provider) {
			return cmp.Or(status.InstalledVersion, entry.Version)
		}
	}
	return status.InstalledVersion
}

// Started says whether anything may have been applied for the provider.
func (c Cluster) Started(provider providers.Provider) bool {
	_, status := provider.Parts()
	return len(status.Inventory) > 0 || c.InstalledVersion(provider) != ""
}

// Winner returns the one of a kind and name that counts: the one that is installed, or else the oldest. It may be nil.
func (c Cluster) Winner(kind providers.Type, name string) providers.Provider {
	rivals := slices.DeleteFunc(slices.Clone(c.Providers), func(other providers.Provider) bool { return other.Type() != kind || other.GetName() != name })
	if len(rivals) == 0 {
		return nil
	}
	behind := func(provider providers.Provider) int {
		if c.Started(provider) {
			return 0
		}
		return 1
	}
	return slices.MinFunc(rivals, func(a, b providers.Provider) int {
		return cmp.Or(behind(a)-behind(b), a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetNamespace(), b.GetNamespace()))
	})
}

// Core returns the CoreProvider, or nil.
func (c Cluster) Core() providers.Provider { return c.Winner(providers.Core, providers.CoreName) }

// CoreContract is the contract that the provider must suit. It is empty for the core itself, and while there is none.
func (c Cluster) CoreContract(provider providers.Provider) string {
	if core := c.Core(); core != nil && provider.Type() != providers.Core {
		_, status := core.Parts()
		return status.Contract
	}
	return ""
}

// Dependents lists the installed providers that need this one.
func (c Cluster) Dependents(provider providers.Provider) []providers.Provider {
	return slices.DeleteFunc(slices.Clone(c.Providers), func(other providers.Provider) bool {
		return provider.Type() != providers.Core || other.Type() == providers.Core || !c.Started(other)
	})
}

// Preflight makes the checks that need no release.
func (c Cluster) Preflight(provider providers.Provider) error {
	if spec, _ := provider.Parts(); spec.Version != "" {
		if err := checkStep(provider, c.InstalledVersion(provider), spec.Version); err != nil {
			return err
		}
	}
	if provider.Type() == providers.Core && provider.GetName() != providers.CoreName {
		return problem.Stalled(providers.ReasonCoreName, "a CoreProvider must be named %s", providers.CoreName)
	}
	if faults := validation.IsValidLabelValue(label(provider)); len(faults) > 0 {
		return problem.Stalled(providers.ReasonUnknownProvider, "the name goes into the label value %s, which %s", label(provider), faults[0])
	}
	if winner := c.Winner(provider.Type(), provider.GetName()); winner != nil && winner.GetNamespace() != provider.GetNamespace() {
		return problem.Stalled(providers.ReasonDuplicate, "%s exists already, and a cluster runs only one: delete this object, which removes nothing", providers.Describe(winner))
	}
	for _, entry := range c.Entries {
		if entry.Label == label(provider) && entry.Namespace != provider.GetNamespace() && !c.Started(provider) {
			return problem.Stalled(providers.ReasonDuplicate, "clusterctl's inventory has this provider in namespace %s: create this object there to take it over", entry.Namespace)
		}
	}
	return nil
}

func checkStep(provider providers.Provider, installed, version string) error {
	to, err := release.ParseVersion(version)
	if err != nil {
		return problem.Stalled(providers.ReasonVersionFormat, "spec.version: %w", err)
	}
	if !release.IsVersion(installed) {
		return nil
	}
	from, _ := release.ParseVersion(installed)
	if cmp.Or(cmp.Compare(to.Major, from.Major), cmp.Compare(to.Minor, from.Minor)) < 0 {
		return problem.Stalled(providers.ReasonDowngrade,
			"%s is installed and has run, so objects may be stored in a form that %s can't read: set spec.version to v%d.%d.0 or later", installed, version, from.Major, from.Minor)
	}
	// Cluster API tests its own providers for no longer step, since v1.10.
	const longestStep = 3
	clusterAPIs := slices.Contains([]string{providers.CoreName, "bootstrap-kubeadm", "control-plane-kubeadm"}, label(provider))
	if clusterAPIs && from.Major == 1 && from.Minor >= 10 && to.Major == 1 && to.Minor > from.Minor+longestStep {
		return problem.Stalled(providers.ReasonUpgrade, "%s is over %d minor versions past %s: upgrade to v1.%d first", version, longestStep, installed, from.Minor+longestStep)
	}
	return nil
}

// CheckContract says whether the provider may move to a release of that contract.
func (c Cluster) CheckContract(provider providers.Provider, version, contract string) error {
	var blockers []string
	for _, dependent := range c.Dependents(provider) {
		if _, status := dependent.Parts(); status.Contract != "" && !release.Compatible(contract, status.Contract) {
			blockers = append(blockers, providers.Describe(dependent)+" ("+status.Contract+")")
		}
	}
	if len(blockers) > 0 {
		return problem.Stalled(providers.ReasonIncompatible, "%s has contract %s, which these can't work with: %s", version, contract, kit.Enumerate(blockers))
	}
	coreContract := c.CoreContract(provider)
	if release.Compatible(coreContract, contract) {
		return nil
	}
	core := c.Core()
	if spec, status := core.Parts(); spec.Version != status.InstalledVersion {
		return problem.Waiting(providers.ReasonWaitingForCore, "%s has contract %s, and waits for %s to reach %s", version, contract, providers.Describe(core), spec.Version)
	}
	return problem.Stalled(providers.ReasonIncompatible, "%s has contract %s, but %s has %s: upgrade that first", version, contract, providers.Describe(core), coreContract)
}
