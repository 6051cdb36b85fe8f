package katadeploy

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Overhead is what the release's own RuntimeClass for the shim reserves for each sandbox.
func (r Release) Overhead(shim string) corev1.ResourceList {
	cpu, memory := r.overhead(shim)
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func (r Release) overhead(shim string) (cpu, memory string) {
	base := strings.TrimSuffix(shim, "-runtime-rs")
	switch gpu := strings.HasPrefix(base, "qemu-nvidia-gpu"); {
	case gpu && r.Staged():
		return "1", "10Gi"
	case base == "qemu-nvidia-gpu":
		return "1", "4Gi"
	case gpu:
		return "1", "16Gi"
	case base == "qemu-se" && r.Staged():
		return "1", "1Gi"
	case base == "qemu-snp", base == "qemu-tdx", base == "qemu-cca", shim == "qemu-se":
		return "1", "2Gi"
	case base == "remote":
		return "250m", "120Mi"
	case !strings.HasPrefix(base, "qemu"):
		return "250m", "130Mi"
	case r.Staged() && shim != "qemu-coco-dev":
		return "250m", "320Mi"
	}
	return "250m", "160Mi"
}
