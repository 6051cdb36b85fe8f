// Package katadeploy knows how each release of the kata-deploy image is driven.
//
// What it returns goes into rollouts' revisions: a change for an existing release reinstalls users' nodes.
package katadeploy

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"shoal.dev/shared/api/v1alpha1"
)

// The image's entry points, and the label by which it reports.
const (
	Script = "/opt/kata-artifacts/scripts/kata-deploy.sh"
	Binary = "/usr/bin/kata-deploy"
	Label  = "katacontainers.io/kata-runtime"
	// ClassPrefix and a shim's name make the name of its handler and class.
	ClassPrefix = "kata-"
)

// IsCommand says whether the command runs kata-deploy, of any release.
func IsCommand(command []string) bool {
	return len(command) > 0 && (path.Base(command[0]) == path.Base(Script) || path.Base(command[0]) == path.Base(Binary))
}

// Release is a version of kata-deploy. The zero value is one that the image's reference doesn't tell.
type Release struct{ version *version.Version }

// ReleaseOf reads the release from a reference such as quay.io/kata-containers/kata-deploy:3.23.0@sha256:….
func ReleaseOf(image string) Release {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ := strings.Cut(path.Base(image), ":")
	if parsed, err := version.ParseGeneric(tag); err == nil && strings.HasPrefix(name, "kata-deploy") {
		return Release{parsed}
	}
	return Release{}
}

// Known says whether the reference told the release.
func (r Release) Known() bool { return r.version != nil }

func (r Release) since(first string) bool {
	return r.Known() && r.version.AtLeast(version.MustParseGeneric(first))
}

// BinaryOnly says that the image has neither the script nor a shell.
func (r Release) BinaryOnly() bool { return r.since("3.26") }

// Staged says that the work is done by commands that exit and set no label.
func (r Release) Staged() bool { return r.since("4.1") }

// OwnsNydus says that the snapshotter called nydus is one that only the image itself can set up.
func (r Release) OwnsNydus() bool { return r.since("3.29") }

// InstallStages are the commands that install a Staged release.
func InstallStages() []v1alpha1.Command {
	return stages("install-stage-host-check", "install-stage-artifacts", "install-stage-cri")
}

// CleanupStages are the commands that remove a Staged release.
func CleanupStages() []v1alpha1.Command {
	return stages("cleanup-stage-revert-cri", "cleanup-stage-remove-artifacts")
}

func stages(actions ...string) []v1alpha1.Command {
	commands := make([]v1alpha1.Command, len(actions))
	for i, action := range actions {
		commands[i].Command = []string{Binary, action}
	}
	return commands
}

// Shim is one hypervisor configuration, such as qemu-snp.
type Shim struct{ Name, Snapshotter, PullType string }

// Settings are what kata-deploy is asked to install.
type Settings struct {
	Shims []Shim
	// DefaultShim must be one of Shims. Empty: the first.
	DefaultShim string
	Debug       bool
	// Overrides come last, and replace generated variables of the same name.
	Overrides []corev1.EnvVar
}

var (
	architectures   = []string{"_X86_64", "_AARCH64", "_S390X", "_PPC64LE"}
	perArchitecture = []string{
		"SHIMS", "DEFAULT_SHIM", "SNAPSHOTTER_HANDLER_MAPPING", "PULL_TYPE_MAPPING",
		"ALLOWED_HYPERVISOR_ANNOTATIONS", "EXPERIMENTAL_FORCE_GUEST_PULL",
	}
)

// Environment suits every release: older ones read plain names, and from 3.25 only those with an architecture count.
func (r Release) Environment(s Settings) []corev1.EnvVar {
	var names, snapshotters, pullTypes []string
	for _, shim := range s.Shims {
		names = append(names, shim.Name)
		if s.DefaultShim == "" {
			s.DefaultShim = shim.Name
		}
		if shim.Snapshotter != "" {
			snapshotters = append(snapshotters, shim.Name+":"+shim.Snapshotter)
		}
		if shim.PullType != "" {
			pullTypes = append(pullTypes, shim.Name+":"+shim.PullType)
		}
	}
	env := []corev1.EnvVar{
		{Name: "DEBUG", Value: strconv.FormatBool(s.Debug)},
		{Name: "SHIMS", Value: strings.Join(names, " ")},
		{Name: "DEFAULT_SHIM", Value: s.DefaultShim},
		{Name: "SNAPSHOTTER_HANDLER_MAPPING", Value: strings.Join(snapshotters, ",")},
		{Name: "PULL_TYPE_MAPPING", Value: strings.Join(pullTypes, ",")},
	}
	if r.OwnsNydus() && slices.ContainsFunc(s.Shims, func(shim Shim) bool { return shim.Snapshotter == "nydus" }) {
		env = append(env, corev1.EnvVar{Name: "EXPERIMENTAL_SETUP_SNAPSHOTTER", Value: "nydus"})
	}
	env = Override(env, s.Overrides...)
	for _, plain := range slices.Clone(env) {
		if !slices.Contains(perArchitecture, plain.Name) || plain.Value == "" && plain.ValueFrom == nil {
			continue
		}
		for _, suffix := range architectures {
			suffixed := plain
			suffixed.Name += suffix
			if !slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == suffixed.Name }) {
				env = append(env, suffixed)
			}
		}
	}
	// The rollout owns the classes. A payload that made them would also delete them, from its first node.
	return Override(env, corev1.EnvVar{Name: "CREATE_RUNTIMECLASSES", Value: "false"}, corev1.EnvVar{Name: "CREATE_DEFAULT_RUNTIMECLASS", Value: "false"})
}

// Override appends variables, and drops the earlier ones of their names.
func Override(env []corev1.EnvVar, overrides ...corev1.EnvVar) []corev1.EnvVar {
	env = slices.Clone(env)
	for _, override := range overrides {
		env = append(slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name == override.Name }), override)
	}
	return env
}
