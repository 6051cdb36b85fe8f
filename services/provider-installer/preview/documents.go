package preview

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/services/provider-installer/inputs"
)

// withDocuments reads the cluster as it would be once the documents are applied.
type withDocuments struct {
	inputs.Live
	documents []*unstructured.Unstructured
}

// A document with no namespace is taken to be meant for whichever one is asked for.
func (w withDocuments) in(namespace, kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(w.documents), func(document *unstructured.Unstructured) bool {
		return document.GetAPIVersion() != "v1" || document.GetKind() != kind || document.GetNamespace() != "" && document.GetNamespace() != namespace
	})
}

func (w withDocuments) decode(namespace, name, kind string, into any) (found bool, _ error) {
	for _, document := range w.in(namespace, kind) {
		if document.GetName() == name {
			return true, runtime.DefaultUnstructuredConverter.FromUnstructured(document.Object, into)
		}
	}
	return false, nil
}

func (w withDocuments) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	found, err := w.decode(namespace, name, "Secret", secret)
	if !found {
		return w.Live.Secret(ctx, namespace, name)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	return secret, err
}

func (w withDocuments) ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	configMap := &corev1.ConfigMap{}
	if found, err := w.decode(namespace, name, "ConfigMap", configMap); found {
		return configMap, err
	}
	return w.Live.ConfigMap(ctx, namespace, name)
}

func (w withDocuments) Release(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return w.ConfigMap(ctx, namespace, name)
}

func (w withDocuments) Releases(ctx context.Context, namespace string, selector labels.Selector) ([]*metav1.PartialObjectMetadata, error) {
	releases, err := w.Live.Releases(ctx, namespace, selector)
	for _, document := range w.in(namespace, "ConfigMap") {
		releases = slices.DeleteFunc(releases, func(stored *metav1.PartialObjectMetadata) bool { return stored.Name == document.GetName() })
		if selector.Matches(labels.Set(document.GetLabels())) {
			releases = append(releases, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: document.GetName(), Labels: document.GetLabels()}})
		}
	}
	return releases, err
}
