package references

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
)

// names tells for each object whether a pod needs it to start.
type names map[string]bool

func (n names) add(name string, optional *bool) { n[name] = n[name] || !ptr.Deref(optional, false) }

type referenced struct{ secrets, configMaps names }

func find(specs ...*v1alpha1.RuntimeRolloutSpec) referenced {
	r := referenced{names{}, names{}}
	for _, spec := range specs {
		if spec.Commands == nil {
			continue
		}
		for _, secret := range spec.Payload.PullSecrets {
			r.secrets.add(secret.Name, nil)
		}
		for _, stage := range slices.Concat(spec.Commands.Install, spec.Commands.Uninstall) {
			for _, variable := range stage.Env {
				r.addVariable(ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}))
			}
			for _, volume := range stage.Volumes {
				r.addVolume(volume)
			}
		}
	}
	return r
}

func (r referenced) addVariable(from corev1.EnvVarSource) {
	if ref := from.SecretKeyRef; ref != nil {
		r.secrets.add(ref.Name, ref.Optional)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		r.configMaps.add(ref.Name, ref.Optional)
	}
}

func (r referenced) addVolume(volume corev1.Volume) {
	if ref := volume.Secret; ref != nil {
		r.secrets.add(ref.SecretName, ref.Optional)
	}
	if ref := volume.ConfigMap; ref != nil {
		r.configMaps.add(ref.Name, ref.Optional)
	}
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if ref := source.Secret; ref != nil {
			r.secrets.add(ref.Name, ref.Optional)
		}
		if ref := source.ConfigMap; ref != nil {
			r.configMaps.add(ref.Name, ref.Optional)
		}
	}
}
