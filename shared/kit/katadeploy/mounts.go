package katadeploy

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
)

// AddStagedMounts gives a stage the host paths that a Staged release needs, where it has no mount there yet.
func AddStagedMounts(stage *v1alpha1.Stage) {
	installDir := InstallDir(stage.Env)
	for _, m := range []struct {
		name, host, inside string
		kind               corev1.HostPathType
		readOnly           bool
	}{
		{"crio", "/etc/crio", "/etc/crio", corev1.HostPathDirectoryOrCreate, false},
		{"containerd", "/etc/containerd", "/etc/containerd", corev1.HostPathDirectoryOrCreate, false},
		{"install", installDir, installDir, corev1.HostPathDirectoryOrCreate, false},
		{"units", "/etc/systemd/system", "/etc/systemd/system", corev1.HostPathDirectoryOrCreate, false},
		{"systemd", "/run/systemd/private", "/run/systemd/private", corev1.HostPathSocket, false},
		{"lock", "/run/lock", "/host-run-lock", corev1.HostPathDirectoryOrCreate, false},
		{"boot", "/boot", "/boot", corev1.HostPathUnset, true},
		{"usr-bin", "/usr/bin", "/host-usr/bin", corev1.HostPathUnset, true},
		{"usr-sbin", "/usr/sbin", "/host-usr/sbin", corev1.HostPathUnset, true},
		{"usr-local-bin", "/usr/local/bin", "/host-usr-local/bin", corev1.HostPathUnset, true},
		{"usr-local-sbin", "/usr/local/sbin", "/host-usr-local/sbin", corev1.HostPathUnset, true},
		{"bin", "/bin", "/host-bin", corev1.HostPathUnset, true},
		{"sbin", "/sbin", "/host-sbin", corev1.HostPathUnset, true},
	} {
		if m.name == "containerd" && stage.LinkContainerd ||
			slices.ContainsFunc(stage.VolumeMounts, func(mount corev1.VolumeMount) bool { return path.Clean(mount.MountPath) == m.inside }) {
			continue
		}
		name := "kata-deploy-" + m.name
		stage.VolumeMounts = append(stage.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: m.inside, ReadOnly: m.readOnly})
		stage.Volumes = append(stage.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: m.host, Type: &m.kind},
		}})
	}
}
