package plan

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/client-go/dynamic"
)

var dryRun = []string{metav1.DryRunAll}

// resourceOf finds where a document belongs, and gives it the namespace that kubectl would.
func (o *options) resourceOf(document *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	api, err := o.env.API()
	if err != nil {
		return nil, err
	}
	mapper, err := o.env.Flags.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	kind := document.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster doesn't serve this kind in %s; check the apiVersion, and that the kind's chart is installed", kind.GroupVersion())
	} else if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		document.SetNamespace("")
	} else if document.GetNamespace() == "" {
		namespace, err := o.env.Namespace()
		if err != nil {
			return nil, err
		}
		document.SetNamespace(namespace)
	}
	client, err := dynamic.NewForConfigAndClient(api.Config, api.HTTP)
	if err != nil {
		return nil, err
	}
	return client.Resource(mapping.Resource).Namespace(document.GetNamespace()), nil
}

// tryApply sends what kubectl apply would, as a dry run. The ways of applying differ in which fields they remove.
func (o *options) tryApply(ctx context.Context, document *unstructured.Unstructured) (object, live *unstructured.Unstructured, err error) {
	resource, err := o.resourceOf(document)
	if err != nil {
		return nil, nil, err
	}
	live, err = resource.Get(ctx, document.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object, err = resource.Create(ctx, document, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
		return object, nil, err
	} else if err != nil {
		return nil, nil, err
	}

	patch, err := document.MarshalJSON()
	if err != nil {
		return nil, nil, err
	}
	format, patching := types.ApplyPatchType, metav1.PatchOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict, FieldManager: o.fieldManager}
	if o.serverSide {
		patching.Force = new(true)
	} else {
		current, err := live.MarshalJSON()
		if err != nil {
			return nil, nil, err
		}
		format = types.MergePatchType
		lastApplied := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
		if patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(lastApplied), patch, current); err != nil {
			return nil, nil, err
		}
	}
	object, err = resource.Patch(ctx, document.GetName(), format, patch, patching)
	return object, live, err
}
