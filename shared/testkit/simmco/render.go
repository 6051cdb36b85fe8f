package simmco

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/shared/kit"
)

const contentAnnotation = "simulation.shoal.dev/content"

// extensions are some of those that RHCOS has. Any other fails the pool's rendering.
var extensions = []string{"sandboxed-containers", "usbguard", "kernel-devel", "kerberos", "ipsec"}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && !parsed.Empty() && parsed.Matches(set)
}

func ownedBy(owner kit.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, mcfgv1.GroupVersion.WithKind(kind))}
}

// store is not kit's Adopt, which would mark the object as Shoal's.
func (o *Operator) store(ctx context.Context, config *mcfgv1.MachineConfig) error {
	live, exists := o.configs.Get("", config.Name)
	if exists && reflect.DeepEqual(live.OwnerReferences, config.OwnerReferences) && live.Annotations[contentAnnotation] == kit.Hash(config.Spec) {
		return nil
	}
	config.Annotations = map[string]string{contentAnnotation: kit.Hash(config.Spec)}
	_, err := o.configs.Apply(ctx, config)
	return err
}

// generateLogging turns each ContainerRuntimeConfig's log level into a MachineConfig, which goes with it.
func (o *Operator) generateLogging(ctx context.Context) error {
	for _, logging := range o.logging.List() {
		for _, pool := range o.pools.List() {
			if logging.Spec.ContainerRuntimeConfig == nil || !selects(logging.Spec.MachineConfigPoolSelector, pool.Labels) {
				continue
			}
			dropIn := fmt.Appendf(nil, "[crio]\n  [crio.runtime]\n    log_level = %q\n", logging.Spec.ContainerRuntimeConfig.LogLevel)
			ignition := fmt.Appendf(nil, `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/crio/crio.conf.d/01-ctrcfg-logLevel",`+
				`"contents":{"source":"data:text/plain;charset=utf-8;base64,%s"}}]}}`, base64.StdEncoding.EncodeToString(dropIn))
			if err := o.store(ctx, &mcfgv1.MachineConfig{
				ObjectMeta: metav1.ObjectMeta{
					Name: "99-" + pool.Name + "-generated-containerruntime", Labels: map[string]string{mcfgv1.MachineConfigRoleLabelKey: pool.Name},
					OwnerReferences: ownedBy(logging, "ContainerRuntimeConfig"),
				},
				Spec: mcfgv1.MachineConfigSpec{Config: runtime.RawExtension{Raw: ignition}},
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// merge combines the pool's MachineConfigs in the order of their names. Of Ignition, it keeps only the generated files.
func (o *Operator) merge(pool *mcfgv1.MachineConfigPool) (merged mcfgv1.MachineConfigSpec, sources []corev1.ObjectReference, fault string) {
	for _, config := range o.configs.List() {
		if !selects(pool.Spec.MachineConfigSelector, config.Labels) {
			continue
		}
		sources = append(sources, corev1.ObjectReference{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig", Name: config.Name})
		merged.Extensions = append(merged.Extensions, config.Spec.Extensions...)
		merged.KernelArguments = append(merged.KernelArguments, config.Spec.KernelArguments...)
		merged.OSImageURL = cmp.Or(config.Spec.OSImageURL, merged.OSImageURL)
		if metav1.GetControllerOf(config) != nil {
			merged.Config = config.Spec.Config
		}
	}
	for _, extension := range merged.Extensions {
		if !slices.Contains(extensions, extension) {
			fault = fmt.Sprintf("pool %s can't be rendered: the node image has no extension %s", pool.Name, extension)
		}
	}
	return merged, sources, fault
}

func (o *Operator) renderPools(ctx context.Context) error {
	for _, pool := range o.pools.List() {
		merged, sources, fault := o.merge(pool)
		if fault != "" {
			continue
		}
		name := "rendered-" + pool.Name + "-" + kit.Hash(merged)
		if err := o.store(ctx, &mcfgv1.MachineConfig{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: ownedBy(pool, "MachineConfigPool")}, Spec: merged,
		}); err != nil {
			return err
		}
		if target := pool.Spec.Configuration; target.Name == name && slices.Equal(target.Source, sources) {
			continue
		}
		if _, err := o.pools.Patch(ctx, "", pool.Name, map[string]any{"spec": map[string]any{
			// The real operator writes the whole spec, and so comes to own a paused that nobody else has set.
			"paused": pool.Spec.Paused, "configuration": map[string]any{"name": name, "source": sources},
		}, "metadata": map[string]any{"resourceVersion": pool.ResourceVersion}}); err != nil {
			return err
		}
	}
	return nil
}
