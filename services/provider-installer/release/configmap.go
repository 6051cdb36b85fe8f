package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/shared/api/providers"
)

// The layout of a release in a ConfigMap, which is the Cluster API operator's.
const (
	NameLabel    = "provider.cluster.x-k8s.io/name"
	TypeLabel    = "provider.cluster.x-k8s.io/type"
	VersionLabel = "provider.cluster.x-k8s.io/version"
	// PreloadedLabel marks a ConfigMap that stands in for a download.
	PreloadedLabel = "managed-by.operator.cluster.x-k8s.io"

	compressedAnnotation = "provider.cluster.x-k8s.io/compressed"
	metadataKey          = "metadata"
	componentsKey        = "components"
)

// VersionOf returns the version that a ConfigMap claims to hold.
func VersionOf(configMap metav1.Object) string {
	return cmp.Or(strings.ReplaceAll(configMap.GetLabels()[VersionLabel], "_", "+"), configMap.GetName())
}

// Tag spells a version as a label's value or an OCI tag, which can't hold a plus sign.
func Tag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// FromConfigMap unpacks a release.
func FromConfigMap(configMap *corev1.ConfigMap, version string) (*Release, error) {
	release := &Release{Version: version, Metadata: []byte(configMap.Data[metadataKey]), Components: []byte(configMap.Data[componentsKey])}
	malformed := func(format string, args ...any) error {
		return problem.Stalled(providers.ReasonFetch, "ConfigMap %s/%s: %w", configMap.Namespace, configMap.Name, fmt.Errorf(format, args...))
	}
	if strings.EqualFold(configMap.Annotations[compressedAnnotation], "true") {
		unpacked, err := gzip.NewReader(bytes.NewReader(configMap.BinaryData[componentsKey]))
		if err == nil {
			release.Components, err = Read(unpacked)
		}
		if err != nil {
			return nil, malformed("unpack binaryData.components: %w", err)
		}
	}
	switch {
	case len(release.Metadata) == 0:
		return nil, malformed("data.metadata is missing")
	case len(release.Components) == 0:
		return nil, malformed("data.components is missing; for gzip in binaryData, set the annotation %s to \"true\"", compressedAnnotation)
	}
	return release, nil
}

// ConfigMap packs the release, compressed, into a ConfigMap with the given metadata.
func (r *Release) ConfigMap(meta metav1.ObjectMeta) (*corev1.ConfigMap, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(r.Components); err != nil {
		return nil, err
	}
	if err := packer.Close(); err != nil {
		return nil, err
	}
	if packed.Len()+len(r.Metadata) > corev1.MaxSecretSize {
		return nil, problem.Stalled(providers.ReasonFetch, "the release is above 1 MiB even when compressed, so no ConfigMap can keep it")
	}
	metav1.SetMetaDataAnnotation(&meta, compressedAnnotation, "true")
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: meta,
		Data:       map[string]string{metadataKey: string(r.Metadata)},
		BinaryData: map[string][]byte{componentsKey: packed.Bytes()},
	}, nil
}

// Preload packs the release into the ConfigMap that spares a provider its download.
func (r *Release) Preload(provider providers.Provider) (*corev1.ConfigMap, error) {
	word := provider.Type().Word
	return r.ConfigMap(metav1.ObjectMeta{
		Namespace: provider.GetNamespace(),
		Name:      strings.ToLower(word + "-" + provider.GetName() + "-" + strings.ReplaceAll(r.Version, "+", "-")),
		Labels: map[string]string{
			PreloadedLabel: "true", NameLabel: provider.GetName(), TypeLabel: word, VersionLabel: Tag(r.Version),
		},
	})
}
