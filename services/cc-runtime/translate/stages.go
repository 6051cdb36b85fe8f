package translate

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit/katadeploy"
)

const (
	installStage  = "install"
	enclaveScript = "enclave-cc-deploy.sh"
	hookScripts   = "/opt/confidential-containers-pre-install-artifacts/scripts/"

	// withoutClasses runs enclave-cc's script, which applies and deletes the cluster's RuntimeClass whatever it is told.
	withoutClasses = `kubectl() { case $1 in apply|delete) ;; *) command kubectl "$@" ;; esac; }; export -f kubectl; exec "$0" "$@"`
)

func program(command []string) string {
	if len(command) == 0 {
		return ""
	}
	return path.Base(command[0])
}

// IsScript says whether the command runs the script of kata-deploy or enclave-cc.
func IsScript(command []string) bool {
	return program(command) == path.Base(katadeploy.Script) || program(command) == enclaveScript
}

// IsReset says whether the command is those payloads' reset, which unlabels the node and then restarts its runtime.
func IsReset(command []string) bool {
	return (IsScript(command) || katadeploy.IsCommand(command)) && slices.Equal(command[1:], []string{"reset"})
}

func (p payload) commands() *v1alpha1.Commands {
	install := p.stage(installStage, p.run(p.InstallCmd, p.InstallDoneLabel))
	uninstall := p.stage("uninstall", p.run(p.UninstallCmd, p.UninstallDoneLabel))
	// The rollout does a reset's work, and the scripts' own never exits.
	if len(p.CleanupCmd) > 0 && !IsReset(p.CleanupCmd) {
		uninstall.Run = append(uninstall.Run, v1alpha1.Command{Command: p.CleanupCmd})
	}
	return &v1alpha1.Commands{
		Install:   append(p.hook("pre-install", "preinstall", p.PreInstall), install),
		Uninstall: append([]v1alpha1.Stage{uninstall}, p.hook("post-uninstall", "postuninstall", p.PostUninstall)...),
	}
}

// run keeps a manifest working when only its image has moved to a release with another entry point.
func (p payload) run(command []string, doneLabels map[string]string) []v1alpha1.Command {
	switch kata := katadeploy.IsCommand(command); {
	case kata && p.release.Staged() && slices.Equal(command[1:], []string{"install"}):
		return katadeploy.InstallStages()
	case kata && p.release.Staged() && slices.Equal(command[1:], []string{"cleanup"}):
		return katadeploy.CleanupStages()
	case kata && p.release.BinaryOnly():
		command = append([]string{katadeploy.Binary}, command[1:]...)
	case program(command) == enclaveScript:
		command = append([]string{"/bin/bash", "-c", withoutClasses}, command...)
	}
	return []v1alpha1.Command{{Command: command, DoneLabels: doneLabels}}
}

func (p payload) stage(name string, run []v1alpha1.Command) v1alpha1.Stage {
	settings := katadeploy.Settings{DefaultShim: shimOf(p.DefaultRuntimeClassName), Debug: p.Debug, Overrides: p.EnvironmentVariables}
	for _, class := range p.RuntimeClasses {
		settings.Shims = append(settings.Shims, katadeploy.Shim{Name: shimOf(class.Name), Snapshotter: class.Snapshotter, PullType: class.PullType})
	}
	stage := v1alpha1.Stage{
		Name: name, Run: run, UsesAPI: true, Env: p.release.Environment(settings),
		Volumes: slices.Clone(p.InstallerVolumes), VolumeMounts: slices.Clone(p.InstallerVolumeMounts),
	}
	stage.LinkContainerd = katadeploy.IsCommand(p.InstallCmd) && !slices.ContainsFunc(stage.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return strings.HasPrefix(path.Clean(mount.MountPath)+"/", "/etc/containerd/")
	})
	if p.release.Staged() {
		katadeploy.AddStagedMounts(&stage)
	}
	return stage
}

// hook returns no stage for a hook without an image.
func (p payload) hook(name, label string, hook ccruntime.Hook) []v1alpha1.Stage {
	if hook.Image == "" {
		return nil
	}
	command := v1alpha1.Command{
		Command: hook.Cmd, ExitSuffices: len(hook.Cmd) > 0,
		// The second is that of hook images before v0.12.0.
		DoneLabels: map[string]string{"confidentialcontainers.org/" + label: "done", "cc-" + label + "/done": "true"},
	}
	if len(hook.Cmd) == 0 {
		// Through a shell, as the original runs it: the script need not name its interpreter.
		command.Command = []string{"/bin/sh", "-c", hookScripts + name + ".sh"}
	}
	return []v1alpha1.Stage{{
		Name: name, Image: hook.Image, Run: []v1alpha1.Command{command}, UsesAPI: true,
		Env:     katadeploy.Override(nil, slices.Concat(p.EnvironmentVariables, hook.EnvironmentVariables)...),
		Volumes: hook.Volumes, VolumeMounts: hook.VolumeMounts,
	}}
}
