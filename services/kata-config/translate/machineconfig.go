package translate

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// The original's names.
const (
	Pool            = "kata-oc"
	ExtensionConfig = "50-enable-sandboxed-containers-extension"
	ImageConfig     = "50-enable-sandboxed-containers-image"
	LayeredImageMap = "layered-image-deploy-cm"

	loggingConfig = "kata-crio-config"
	// defaultExtension is its name on RHCOS.
	defaultExtension = "sandboxed-containers"
)

func (f Facts) withMachineConfig(spec *v1alpha1.RuntimeRolloutSpec, object *kataconfig.KataConfig, level string) *Obstacle {
	if _, set := object.Annotations[kataconfig.PayloadImageAnnotation]; set {
		return stalled("InvalidSpec", "the annotation %s has no effect with the machine-config operator, where Kata follows the node image: remove it", kataconfig.PayloadImageAnnotation)
	}
	config := f.FoundConfig.DeepCopy()
	if f.Rollout != nil {
		config = f.Rollout.MachineConfig.DeepCopy()
	}
	layered, known := f.Gates.LayeredImageDeployment()
	// An image that was taken over before the gate is known would never be compared with its ConfigMap.
	if !known && f.Rollout == nil && (config == nil || config.Name == ImageConfig) {
		return unknownGate(f.Gates, v1alpha1.GateLayeredImageDeployment)
	}
	if config == nil {
		if config = f.newConfig(layered); config.Pool == v1alpha1.MasterPool && object.Spec.CheckNodeEligibility && len(f.nodesWith(eligible)) == 0 {
			return &Obstacle{kit.Waiting("NoNodes", "spec.checkNodeEligibility is set, and no node has the label %s=true", kataconfig.EligibleLabel)}
		}
	}
	switch {
	case config.Name == ExtensionConfig && f.Extension != "":
		config.Extensions = []string{f.Extension}
	case config.Name == ImageConfig && layered:
		if obstacle := f.followLayeredImage(config); obstacle != nil {
			return obstacle
		}
	}
	config.Logging, config.Adopt = &v1alpha1.Logging{Name: loggingConfig, Level: level}, true

	spec.MachineConfig = config
	if config.Pool == v1alpha1.MasterPool {
		spec.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{hasRole(v1alpha1.MasterPool)}}
	}
	withPackages(spec)
	return nil
}

func (f Facts) newConfig(layered bool) *v1alpha1.MachineConfig {
	config := &v1alpha1.MachineConfig{Name: ImageConfig, Pool: Pool}
	if !layered {
		config.Name, config.Extensions = ExtensionConfig, []string{defaultExtension}
	}
	// An empty worker pool alone may be one that is scaled to zero, beside a control plane that runs no workloads.
	if converged := f.NoWorkers && len(f.nodesWith(hasRole(v1alpha1.MasterPool), hasRole(v1alpha1.WorkerPool))) > 0; converged {
		config.Pool = v1alpha1.MasterPool
	}
	return config
}

// followLayeredImage keeps an installed image if the ConfigMap is gone.
func (f Facts) followLayeredImage(config *v1alpha1.MachineConfig) *Obstacle {
	if f.LayeredImage == nil {
		if config.OSImageURL != "" {
			return nil
		}
		return stalled("LayeredImageMissing", "the gate %s is on: create ConfigMap %s with the key osImageURL, beside osc-feature-gates", v1alpha1.GateLayeredImageDeployment, LayeredImageMap)
	}
	image := strings.TrimFunc(f.LayeredImage.Data["osImageURL"], blank)
	arguments := strings.FieldsFunc(f.LayeredImage.Data["kernelArguments"], blank)
	switch takingOver := f.Rollout == nil && f.FoundConfig != nil; {
	case image == "" || strings.ContainsFunc(image, blank):
		return stalled("LayeredImageInvalid", "ConfigMap %s: the key osImageURL must hold one image reference", kit.KeyOf(f.LayeredImage))
	case takingOver && (image != config.OSImageURL || !slices.Equal(arguments, config.KernelArguments)):
		return stalled("LayeredImageDiffers", "ConfigMap %s differs from MachineConfig %s, and following it would reboot the nodes: set osImageURL to %s and kernelArguments to %s",
			kit.KeyOf(f.LayeredImage), config.Name, config.OSImageURL, cmp.Or(strings.Join(config.KernelArguments, " "), "nothing"))
	}
	config.OSImageURL, config.KernelArguments = image, arguments
	return nil
}

// blank includes the byte order mark of a value that was made from a file.
func blank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
