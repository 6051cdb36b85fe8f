package monitor

import (
	securityv1 "github.com/openshift/api/security/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/v1alpha1"
)

// The original's names. The chart has the service account, and the Service that selects the pods.
const (
	daemonSetName   = "openshift-sandboxed-containers-monitor"
	constraintsName = "sandboxed-containers-operator-scc"
	serviceAccount  = "monitor"
)

// namespaceLabels admit the monitor's host paths, and have OpenShift's Prometheus scrape it.
var namespaceLabels = map[string]string{
	"pod-security.kubernetes.io/enforce": "privileged",
	"pod-security.kubernetes.io/audit":   "privileged",
	"pod-security.kubernetes.io/warn":    "privileged",
	"openshift.io/cluster-monitoring":    "true",
}

func constraints(namespace string) *securityv1.SecurityContextConstraints {
	return &securityv1.SecurityContextConstraints{
		ObjectMeta: metav1.ObjectMeta{Name: constraintsName},
		// The schema requires these two. Their zero values mean what null does.
		Priority: new(int32(0)), DefaultAddCapabilities: []corev1.Capability{},

		AllowHostDirVolumePlugin: true,
		AllowPrivilegeEscalation: new(false),
		Volumes:                  []securityv1.FSType{securityv1.FSTypeAll},
		RequiredDropCapabilities: []corev1.Capability{"MKNOD", "FSETID", "KILL", "FOWNER"},
		AllowedCapabilities:      []corev1.Capability{"DAC_READ_OVERRIDE"},
		RunAsUser:                securityv1.RunAsUserStrategyOptions{Type: securityv1.RunAsUserStrategyMustRunAsNonRoot},
		// With MustRunAs, the machine-config operator's own pods may be admitted under it, and then fail.
		SELinuxContext: securityv1.SELinuxContextStrategyOptions{Type: securityv1.SELinuxStrategyRunAsAny},
		Users:          []string{"system:serviceaccount:" + namespace + ":" + serviceAccount},
	}
}

func daemonSet(namespace, image string) *appsv1.DaemonSet {
	const user = 1001
	container := corev1.Container{
		Name: "kata-monitor", Image: image,
		Command: []string{"/usr/bin/kata-monitor", "--listen-address=:8090", "--log-level=info", "--runtime-endpoint=/run/crio/crio.sock"},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(user)), RunAsGroup: new(int64(user)), Privileged: new(false),
			SELinuxOptions: &corev1.SELinuxOptions{Type: "osc_monitor.process"},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "crio-sock", MountPath: "/run/crio/"}, {Name: "sbs", MountPath: "/run/vc/sbs/"}},
	}
	pod := corev1.PodSpec{
		ServiceAccountName: serviceAccount,
		// The SELinux type comes with the packages, so a pod on a node that isn't verified would crash.
		NodeSelector: map[string]string{v1alpha1.HandlerLabel(translate.PackagedHandler): "true"},
		Tolerations:  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers:   []corev1.Container{container},
	}
	for _, mount := range container.VolumeMounts {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: mount.MountPath}}})
	}
	podLabels := map[string]string{"name": daemonSetName}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: daemonSetName},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: podLabels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: podLabels}, Spec: pod},
		},
	}
}
