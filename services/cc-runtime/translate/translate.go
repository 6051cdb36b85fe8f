// Package translate turns a CcRuntime into the spec of its RuntimeRollout.
//
// The result depends on the CcRuntime alone. A change to what it gives for an existing spec reinstalls users' nodes.
package translate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit/katadeploy"
)

// defaultClass is the alias of spec.config.defaultRuntimeClassName.
const defaultClass = "kata"

// Rollout returns the rollout's spec, or an error that names each field that can't be honoured.
func Rollout(object *ccruntime.CcRuntime) (v1alpha1.RuntimeRolloutSpec, error) {
	spec := tidy(object.Spec)
	if err := validate(spec).ToAggregate(); err != nil {
		return v1alpha1.RuntimeRolloutSpec{}, err
	}
	p := payload{spec.Config, katadeploy.ReleaseOf(spec.Config.PayloadImage)}
	rollout := v1alpha1.RuntimeRolloutSpec{
		NodeSelector:  cmp.Or(spec.NodeSelector, &metav1.LabelSelector{MatchLabels: map[string]string{"node.kubernetes.io/worker": ""}}),
		Tolerations:   spec.Tolerations,
		StartupTaints: spec.StartupTaints,
		Strategy:      spec.Strategy,
		Adopt:         &v1alpha1.Adoption{NodeLabels: p.InstallDoneLabel, RuntimeClasses: true},
		Runtime: v1alpha1.Runtime{
			Payload:  &v1alpha1.Payload{Image: p.PayloadImage, PullPolicy: cmp.Or(p.ImagePullPolicy, corev1.PullAlways)},
			Commands: p.commands(),
			Host:     v1alpha1.Host{RequireKVM: ptr.Deref(spec.RequireKVM, p.needsKVM())},
		},
	}
	if secret := p.ImagePullSecret; secret != nil && secret.Name != "" {
		rollout.Payload.PullSecrets = []corev1.LocalObjectReference{*secret}
	}
	rollout.Handlers, rollout.RuntimeClasses = p.classes(spec.RuntimeName)
	return rollout, nil
}

// tidy returns a copy without the spaces that come with pasted text.
func tidy(original ccruntime.Spec) *ccruntime.Spec {
	spec := original.DeepCopy()
	c := &spec.Config
	texts := []*string{&c.PayloadImage, &c.PreInstall.Image, &c.PostUninstall.Image, &c.DefaultRuntimeClassName}
	for i := range c.RuntimeClasses {
		class := &c.RuntimeClasses[i]
		texts = append(texts, &class.Name, &class.Snapshotter, &class.PullType)
	}
	for _, text := range texts {
		*text = strings.TrimSpace(*text)
	}
	return spec
}

type payload struct {
	ccruntime.Config
	release katadeploy.Release
}

func shimOf(class string) string { return strings.TrimPrefix(class, katadeploy.ClassPrefix) }

// needsKVM is false with kata-remote, whose nodes are usually VMs that can't run others.
func (p payload) needsKVM() bool {
	return p.release.Known() && !slices.ContainsFunc(p.RuntimeClasses, func(class ccruntime.RuntimeClass) bool { return shimOf(class.Name) == "remote" })
}

func (p payload) classes(family ccruntime.RuntimeName) (handlers []v1alpha1.Handler, classes []v1alpha1.RuntimeClass) {
	suffix := katadeploy.InstallSuffix(p.EnvironmentVariables)
	for _, wanted := range p.RuntimeClasses {
		class := v1alpha1.RuntimeClass{Name: wanted.Name, Handler: wanted.Name}
		if katadeploy.IsCommand(p.InstallCmd) {
			class.Name += suffix
			class.Handler = katadeploy.ClassPrefix + shimOf(class.Name)
		}
		if family == ccruntime.Kata {
			class.Overhead = p.release.Overhead(shimOf(wanted.Name))
		}
		handlers, classes = append(handlers, v1alpha1.Handler{Name: class.Handler}), append(classes, class)
		if wanted.Name == p.DefaultRuntimeClassName && wanted.Name != defaultClass && suffix == "" {
			class.Name = defaultClass
			classes = append(classes, class)
		}
	}
	return handlers, classes
}
