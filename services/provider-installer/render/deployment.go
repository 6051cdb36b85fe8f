package render

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/providers"
)

func (o *Output) customize(input Input) error {
	spec, _ := input.Provider.Parts()
	deployments := slices.DeleteFunc(slices.Clone(o.Objects), func(object *unstructured.Unstructured) bool { return KindOf(object) != DeploymentKind })
	unused, hasMain := maps.Clone(spec.AdditionalDeployments), false
	for _, object := range deployments {
		name := object.GetName()
		field, wanted := "spec.additionalDeployments["+name+"]", spec.AdditionalDeployments[name]
		if len(deployments) == 1 || strings.HasPrefix(name, "ca") && strings.HasSuffix(name, "-controller-manager") {
			field, wanted, hasMain = "spec", spec.Customization, true
		} else {
			delete(unused, name)
		}
		if wanted == (providers.Customization{}) {
			continue
		}
		if err := o.customizeOne(object, field, wanted); err != nil {
			return fmt.Errorf("%s: %w", describe(object), err)
		}
	}
	if !hasMain && spec.Customization != (providers.Customization{}) {
		o.warn("spec.manager and spec.deployment match no Deployment; use spec.additionalDeployments")
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		o.warn("spec.additionalDeployments[%s] matches no additional Deployment", name)
	}
	return nil
}

func (o *Output) customizeOne(object *unstructured.Unstructured, field string, wanted providers.Customization) (err error) {
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &deployment, true); err != nil {
		return err
	}
	containers := deployment.Spec.Template.Spec.Containers
	if len(containers) == 0 {
		return errors.New("it has no container")
	}
	if wanted.Deployment != nil {
		if err := setDeployment(&deployment.Spec, wanted.Deployment); err != nil {
			return fmt.Errorf("%s.deployment.%w", field, err)
		}
	}
	if manager := wanted.Manager; manager != nil {
		container := &containers[max(indexOf(containers, "manager"), 0)]
		if err := setManager(container, manager); err != nil {
			return fmt.Errorf("%s.manager.%w", field, err)
		}
		for _, warning := range withoutEffect(manager, container) {
			o.warn("%s.manager.%s", field, warning)
		}
		if len(manager.FeatureGates) > 0 {
			o.OwnGates[deployment.Name] = GatesFlag + "=" + mergeGates("", manager.FeatureGates)
		}
	}
	object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&deployment)
	dropNulls(object.Object)
	return err
}

func indexOf(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == name })
}

func setDeployment(spec *appsv1.DeploymentSpec, wanted *providers.Deployment) error {
	pod := &spec.Template.Spec
	if wanted.Replicas != nil {
		spec.Replicas = new(int32(min(*wanted.Replicas, math.MaxInt32)))
	}
	if wanted.NodeSelector != nil {
		pod.NodeSelector = wanted.NodeSelector
	}
	if wanted.Tolerations != nil {
		pod.Tolerations = *wanted.Tolerations
	}
	if wanted.ServiceAccountName != "" {
		pod.ServiceAccountName = wanted.ServiceAccountName
	}
	if wanted.ImagePullSecrets != nil {
		pod.ImagePullSecrets = wanted.ImagePullSecrets
	}
	if wanted.Affinity != nil {
		pod.Affinity = &corev1.Affinity{}
		if err := yaml.UnmarshalStrict(wanted.Affinity.Raw, pod.Affinity); err != nil {
			return fmt.Errorf("affinity: %w", err)
		}
	}
	for i, container := range wanted.Containers {
		at := indexOf(pod.Containers, container.Name)
		if at < 0 {
			return fmt.Errorf("containers[%d]: there is no container named %q; the first is %q", i, container.Name, pod.Containers[0].Name)
		}
		setContainer(&pod.Containers[at], container)
	}
	return nil
}

func setContainer(container *corev1.Container, wanted providers.Container) {
	if wanted.ImageURL != "" {
		container.Image = strings.TrimSpace(wanted.ImageURL)
	}
	if wanted.Resources != nil {
		container.Resources = *wanted.Resources
	}
	if wanted.Command != nil {
		container.Command = wanted.Command
	}
	for _, flag := range slices.Sorted(maps.Keys(wanted.Args)) {
		setFlag(container, flag, wanted.Args[flag])
	}
	for _, variable := range wanted.Env {
		container.Env = append(slices.DeleteFunc(container.Env, func(held corev1.EnvVar) bool { return held.Name == variable.Name }), variable)
	}
}
