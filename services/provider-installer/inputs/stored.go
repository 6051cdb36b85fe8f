package inputs

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const (
	// KeyAnnotation ties a preloaded ConfigMap to the source that it first stood in for.
	KeyAnnotation = "shoal.dev/source-key"

	keptLabel        = "shoal.dev/release-of"
	digestAnnotation = "shoal.dev/components-digest"
)

// KeptLabels are those of the ConfigMaps that keep a provider's downloads.
func KeptLabels(provider providers.Provider) labels.Set {
	return labels.Set{v1alpha1.ManagedByLabel: ServiceName, keptLabel: provider.Type().ManifestLabel(provider.GetName())}
}

func (in *Inputs) selects() bool {
	return in.spec.FetchConfig != nil && in.spec.FetchConfig.Selector != nil
}

func (in *Inputs) listStored(ctx context.Context) (err error) {
	selector := &metav1.LabelSelector{
		MatchLabels:      map[string]string{release.PreloadedLabel: "true", release.NameLabel: in.provider.GetName()},
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: release.TypeLabel, Operator: metav1.LabelSelectorOpIn, Values: in.provider.Type().Words()}},
	}
	if in.selects() {
		selector = in.spec.FetchConfig.Selector
	}
	offered, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return problem.Stalled(providers.ReasonFetchConfig, "spec.fetchConfig.selector: %w", err)
	}
	if in.offered, err = in.reader.Releases(ctx, in.provider.GetNamespace(), offered); err != nil {
		return err
	}
	in.kept, err = in.reader.Releases(ctx, in.provider.GetNamespace(), KeptLabels(in.provider).AsSelector())
	return err
}

// Key identifies one download of a version.
func (in *Inputs) Key(version string) string {
	return kit.Hash([]string{in.Address, version, in.pinnedDigest(), in.provider.GetAnnotations()[providers.RefreshAnnotation]})
}

func (in *Inputs) pinnedDigest() string {
	if in.spec.FetchConfig == nil {
		return ""
	}
	return in.spec.FetchConfig.ComponentsDigest
}

func (in *Inputs) keptName(version string) string {
	return "shoal-" + in.provider.Type().ManifestLabel(in.provider.GetName()) + "-" + in.Key(version)
}

// Stored finds the ConfigMap that holds a version. It returns nil if the version must be downloaded.
func (in *Inputs) Stored(version string) (*metav1.PartialObjectMetadata, error) {
	for _, kept := range in.kept {
		if kept.Name == in.keptName(version) {
			return kept, nil
		}
	}
	var matches []*metav1.PartialObjectMetadata
	for _, offered := range in.offered {
		held, key := release.VersionOf(offered), offered.Annotations[KeyAnnotation]
		if release.IsVersion(held) && release.Compare(held, version) == 0 && (in.selects() || key == "" || key == in.Key(version)) {
			matches = append(matches, offered)
		}
	}
	switch {
	case len(matches) > 1:
		return nil, problem.Stalled(providers.ReasonFetch, "ConfigMaps %s and %s both hold %s: delete one", matches[0].Name, matches[1].Name, version)
	case len(matches) == 1:
		return matches[0], nil
	case in.selects():
		return nil, problem.Stalled(providers.ReasonFetch, "no ConfigMap in %s that spec.fetchConfig.selector matches is named %s or has it in the label %s; they hold: %v",
			in.provider.GetNamespace(), version, release.VersionLabel, release.Newest(in.offeredVersions()))
	}
	return nil, nil
}

// Unbound says whether a ConfigMap from Stored is a preloaded one that still lacks [KeyAnnotation].
func (in *Inputs) Unbound(stored *metav1.PartialObjectMetadata) bool {
	return !in.selects() && stored.Labels[release.PreloadedLabel] != "" && stored.Annotations[KeyAnnotation] == ""
}

// Superseded lists the kept downloads other than that of the version.
func (in *Inputs) Superseded(version string) []*metav1.PartialObjectMetadata {
	return slices.DeleteFunc(slices.Clone(in.kept), func(kept *metav1.PartialObjectMetadata) bool { return kept.Name == in.keptName(version) })
}

// Load reads a version from its ConfigMap, or else downloads it.
func (in *Inputs) Load(ctx context.Context, version string) (loaded *release.Release, downloaded bool, err error) {
	if loaded, err = in.unpack(ctx, version); loaded == nil && err == nil {
		var from source.Source
		if from, err = in.Source(ctx); err == nil {
			loaded, err = from.Download(ctx, version)
		}
		downloaded = true
	}
	if err != nil {
		return nil, false, err
	}
	return loaded, downloaded, in.verify(loaded)
}

// Newest finds the version for a provider that names none. It prefers what was preloaded, so that it works in an air gap.
func (in *Inputs) Newest(ctx context.Context, coreContract string) (newest *release.Release, downloaded bool, err error) {
	var from source.Source = selected{in}
	if downloaded = !in.selects() && len(in.offered) == 0; downloaded {
		if from, err = in.Source(ctx); err != nil {
			return nil, false, err
		}
	}
	if newest, err = source.Newest(ctx, from, coreContract); err != nil {
		return nil, false, err
	}
	return newest, downloaded, in.verify(newest)
}

func (in *Inputs) verify(loaded *release.Release) error {
	if pinned := in.pinnedDigest(); pinned != "" && pinned != loaded.Digest() {
		return problem.Stalled(providers.ReasonFetch, "the components of %s have digest %s, not that of spec.fetchConfig.componentsDigest", loaded.Version, loaded.Digest())
	}
	return nil
}

// unpack returns nil if no ConfigMap holds the version, or if ours is damaged.
func (in *Inputs) unpack(ctx context.Context, version string) (*release.Release, error) {
	stored, err := in.Stored(version)
	if stored == nil {
		return nil, err
	}
	configMap, err := in.reader.Release(ctx, stored.Namespace, stored.Name)
	if err != nil {
		return nil, err
	} else if configMap == nil {
		return nil, fmt.Errorf("the ConfigMap %s has just been deleted", stored.Name)
	}
	unpacked, err := release.FromConfigMap(configMap, version)
	if stored.Name == in.keptName(version) && (err != nil || unpacked.Digest() != configMap.Annotations[digestAnnotation]) {
		return nil, nil //nolint:nilerr // A new download replaces it.
	}
	return unpacked, err
}

// Keep packs a download into the ConfigMap in which Stored finds it.
func (in *Inputs) Keep(downloaded *release.Release) (*corev1.ConfigMap, error) {
	return downloaded.ConfigMap(metav1.ObjectMeta{
		Namespace: in.provider.GetNamespace(), Name: in.keptName(downloaded.Version), Labels: KeptLabels(in.provider),
		Annotations: map[string]string{"shoal.dev/source": in.Address, "shoal.dev/version": downloaded.Version, digestAnnotation: downloaded.Digest()},
	})
}

func (in *Inputs) offeredVersions() (versions []string) {
	for _, offered := range in.offered {
		versions = append(versions, release.VersionOf(offered))
	}
	return versions
}

// selected is the user's ConfigMaps as a source.
type selected struct{ *Inputs }

func (s selected) Versions(context.Context) ([]string, bool, error) {
	if len(s.offered) == 0 {
		return nil, false, problem.Stalled(providers.ReasonFetch, "spec.fetchConfig.selector matches no ConfigMap in %s", s.provider.GetNamespace())
	}
	return s.offeredVersions(), false, nil
}

func (s selected) Download(ctx context.Context, version string) (*release.Release, error) {
	unpacked, err := s.unpack(ctx, version)
	if unpacked == nil && err == nil {
		err = fmt.Errorf("%s: %w", version, source.ErrNotFound)
	}
	return unpacked, err
}
