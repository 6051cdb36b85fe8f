package katadeploy

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// InstallDir is the node's folder for the payload: /opt/kata, unless INSTALLATION_PREFIX or MULTI_INSTALL_SUFFIX move it.
func InstallDir(env []corev1.EnvVar) string {
	return path.Join("/", valueOf(env, "INSTALLATION_PREFIX"), "opt/kata"+InstallSuffix(env))
}

// InstallSuffix is what kata-deploy appends to its folder and handlers, so that several installations can share a node.
func InstallSuffix(env []corev1.EnvVar) string {
	if suffix := valueOf(env, "MULTI_INSTALL_SUFFIX"); suffix != "" {
		return "-" + suffix
	}
	return ""
}

func valueOf(env []corev1.EnvVar, name string) string {
	for _, variable := range slices.Backward(env) {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}
