package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/api/providers"
)

const injectCAAnnotation = "cert-manager.io/inject-ca-from"

// clusterScoped serves patches and previews. Before an object is applied, the API server is asked.
var clusterScoped = []string{
	"APIService", "CSIDriver", "CSINode", "CertificateSigningRequest", "ClusterIssuer", "ClusterRole", "ClusterRoleBinding",
	"CustomResourceDefinition", "MutatingWebhookConfiguration", "Node", "PersistentVolume", "PriorityClass", "RuntimeClass",
	"StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration", "VolumeAttachment",
}

// Labels are those by which clusterctl finds a provider's components.
func Labels(provider providers.Provider) labels.Set {
	return labels.Set{providers.ClusterctlLabel: "", providers.ProviderLabel: provider.Type().ManifestLabel(provider.GetName())}
}

func isNamespace(object *unstructured.Unstructured) bool {
	return KindOf(object) == schema.GroupKind{Kind: "Namespace"}
}

// retarget moves the release into the provider's namespace, which exists already.
func (o *Output) retarget(input Input) error {
	all := len(o.Objects)
	if o.Objects = slices.DeleteFunc(o.Objects, isNamespace); all-len(o.Objects) > 1 {
		return errors.New("the release has more than one Namespace")
	}
	for _, object := range o.Objects {
		if err := move(object, input.Provider.GetNamespace()); err != nil {
			return fmt.Errorf("%s: %w", describe(object), err)
		}
		object.SetLabels(labels.Merge(object.GetLabels(), Labels(input.Provider)))
	}
	return nil
}

func move(object *unstructured.Unstructured, namespace string) error {
	before := object.GetNamespace()
	if object.SetNamespace(namespace); slices.Contains(clusterScoped, object.GetKind()) {
		object.SetNamespace("")
	}
	var references []map[string]any
	switch kind := KindOf(object); {
	case kind.Group == RBACGroup:
		references = Maps(object.Object, "subjects")
	case kind.Group == CertManagerGroup && kind.Kind == "Certificate":
		for _, spec := range Maps(object.Object, "spec") {
			names, _ := spec["dnsNames"].([]any)
			for i, name := range names {
				names[i] = strings.Replace(fmt.Sprint(name), "."+before+".", "."+namespace+".", 1)
			}
		}
	case kind.Group == AdmissionGroup || kind == DefinitionKind:
		references = Maps(clientConfigs(object), "service")
		if annotations := object.GetAnnotations(); annotations[injectCAAnnotation] != "" {
			parts := strings.Split(annotations[injectCAAnnotation], "/")
			if len(parts) != 2 {
				return fmt.Errorf("annotation %s must be namespace/name", injectCAAnnotation)
			}
			annotations[injectCAAnnotation] = namespace + "/" + parts[1]
			object.SetAnnotations(annotations)
		}
	}
	for _, reference := range references {
		if named, _ := reference["namespace"].(string); named != "" {
			reference["namespace"] = namespace
		}
	}
	return nil
}

// clientConfigs returns the places that say how the API server calls a provider.
func clientConfigs(object *unstructured.Unstructured) (found []any) {
	for _, config := range slices.Concat(Maps(object.Object, "webhooks", "clientConfig"), Maps(object.Object, "spec", "conversion", "webhook", "clientConfig")) {
		found = append(found, config)
	}
	if object.GetKind() == "APIService" {
		found = append(found, object.Object["spec"])
	}
	return found
}
