package inputs

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/kit"
)

// Reader reads what a provider refers to. An object that is absent is nil.
type Reader interface {
	Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error)
	// Releases lists ConfigMaps without their content.
	Releases(ctx context.Context, namespace string, selector labels.Selector) ([]*metav1.PartialObjectMetadata, error)
	// Release is ConfigMap for one that is large, and needed only once.
	Release(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error)
}

// Live is the Reader that asks the API server each time.
type Live struct {
	Secrets    *kit.Client[*corev1.Secret]
	ConfigMaps *kit.Client[*corev1.ConfigMap]
	Headers    *kit.Client[*metav1.PartialObjectMetadata]
}

// NewLive makes no request.
func NewLive(api *kit.API) Live {
	return Live{
		kit.NewClient[*corev1.Secret](api, "secrets"),
		kit.NewClient[*corev1.ConfigMap](api, "configmaps"),
		kit.NewClientFor[*metav1.PartialObjectMetadata](api, corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps"),
	}
}

// Secret implements [Reader].
func (l Live) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return OrNil(l.Secrets.Fetch(ctx, namespace, name))
}

// ConfigMap implements [Reader].
func (l Live) ConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return OrNil(l.ConfigMaps.Fetch(ctx, namespace, name))
}

// Releases implements [Reader].
func (l Live) Releases(ctx context.Context, namespace string, selector labels.Selector) ([]*metav1.PartialObjectMetadata, error) {
	return l.Headers.FetchAll(ctx, kit.Filter{Namespace: namespace, Labels: selector})
}

// Release implements [Reader].
func (l Live) Release(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	return l.ConfigMap(ctx, namespace, name)
}

// OrNil takes the result of a read, and turns "not found" into nil.
func OrNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return object, nil
}
