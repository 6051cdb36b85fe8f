package translate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/katadeploy"
)

const (
	// InstallerDaemonSet is the original's, in its DaemonSet mode.
	InstallerDaemonSet = "osc-rpm-install"
	// ProgressLabel is how that DaemonSet's payload reports on a node.
	ProgressLabel = "kataconfiguration.openshift.io/kata-ds-rpm-install"

	// shim is in every release, so the handler stays when the payload moves.
	shim = "qemu"
)

// workers are the nodes with that role or, where the distribution gives nodes none, all but the control plane.
// The choice stays for as long as it selects a node, so that labelling one node uninstalls no other.
func (f Facts) workers() []metav1.LabelSelectorRequirement {
	withRole := []metav1.LabelSelectorRequirement{hasRole(v1alpha1.WorkerPool)}
	var others []metav1.LabelSelectorRequirement
	for _, role := range []string{"control-plane", v1alpha1.MasterPool, "etcd"} {
		others = append(others, metav1.LabelSelectorRequirement{Key: v1alpha1.RoleLabel(role), Operator: metav1.LabelSelectorOpDoesNotExist})
	}
	choseRole := f.Rollout != nil && f.Rollout.NodeSelector != nil &&
		slices.ContainsFunc(f.Rollout.NodeSelector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == withRole[0].Key && r.Operator == withRole[0].Operator
		})
	if open := f.Rollout == nil || len(f.nodesWith(others...)) == 0; choseRole || open && len(f.nodesWith(withRole...)) > 0 {
		return withRole
	}
	return others
}

func (f Facts) withNodePods(spec *v1alpha1.RuntimeRolloutSpec, object *kataconfig.KataConfig, level string) *Obstacle {
	image := strings.TrimSpace(object.Annotations[kataconfig.PayloadImageAnnotation])
	switch {
	case f.Rollout != nil && Packaged(f.Rollout):
		return withOriginalPayload(spec, cmp.Or(image, f.Rollout.Payload.Image), f.Rollout.Commands, level)
	case f.Rollout != nil:
		return withKataDeploy(spec, cmp.Or(image, f.Rollout.Payload.Image), level)
	case f.FoundInstaller != nil:
		found, commands := commandsOf(f.FoundInstaller)
		if commands == nil {
			return stalled("InstallerUnknown", "DaemonSet %s has no container kata-install that ends in the argument install: uninstall with the original first", InstallerDaemonSet)
		}
		return withOriginalPayload(spec, cmp.Or(image, found), commands, level)
	}

	installed := metav1.LabelSelectorRequirement{Key: katadeploy.Label, Operator: metav1.LabelSelectorOpIn, Values: []string{"true"}}
	taken := spec.NodeSelector.DeepCopy()
	taken.MatchExpressions = append(taken.MatchExpressions, installed)
	if selector, err := metav1.LabelSelectorAsSelector(taken); err == nil {
		if nodes := f.NodesMatching(selector); len(nodes) > 0 {
			return stalled("OtherInstaller", "another kata-deploy has installed %s (label %s), and the two would overwrite each other: uninstall it, or narrow spec.kataConfigPoolSelector",
				kit.Enumerate(nodes), katadeploy.Label)
		}
	}
	return withKataDeploy(spec, cmp.Or(image, f.DefaultImage), level)
}

func withKataDeploy(spec *v1alpha1.RuntimeRolloutSpec, image, level string) *Obstacle {
	release, debug := katadeploy.ReleaseOf(image), level == "debug" || level == "trace"
	if !release.Staged() {
		return stalled("InvalidSpec", "the payload %s must be kata-deploy 4.1 or newer, with its version in the tag: set the annotation %s, or use a CcRuntime",
			image, kataconfig.PayloadImageAnnotation)
	}
	if !debug && level != v1alpha1.DefaultLogLevel {
		return stalled("InvalidSpec", "spec.logLevel: without the machine-config operator it must be info, debug or trace, as kata-deploy can't set %s", level)
	}
	stage := func(name string, run []v1alpha1.Command) []v1alpha1.Stage {
		stage := v1alpha1.Stage{
			Name: name, Run: run, LinkContainerd: true,
			Env: release.Environment(katadeploy.Settings{Shims: []katadeploy.Shim{{Name: shim}}, Debug: debug}),
		}
		katadeploy.AddStagedMounts(&stage)
		return []v1alpha1.Stage{stage}
	}
	handler := katadeploy.ClassPrefix + shim
	spec.Runtime = v1alpha1.Runtime{
		Payload:  &v1alpha1.Payload{Image: image},
		Commands: &v1alpha1.Commands{Install: stage("install", katadeploy.InstallStages()), Uninstall: stage("uninstall", katadeploy.CleanupStages())},
		Handlers: []v1alpha1.Handler{{Name: handler}},
		Host:     v1alpha1.Host{RequireKVM: true},
	}
	spec.RuntimeClasses = []v1alpha1.RuntimeClass{{Name: Class, Handler: handler, Overhead: release.Overhead(shim)}}
	return nil
}

// withOriginalPayload goes on with the payload of the original's DaemonSet mode, and only verifies the nodes that it has installed.
func withOriginalPayload(spec *v1alpha1.RuntimeRolloutSpec, image string, commands *v1alpha1.Commands, level string) *Obstacle {
	if level != v1alpha1.DefaultLogLevel {
		return stalled("InvalidSpec", "spec.logLevel: it must be info, as Shoal can't set a level with the payload of DaemonSet %s", InstallerDaemonSet)
	}
	withPackages(spec)
	spec.Payload, spec.Commands = &v1alpha1.Payload{Image: image}, commands
	spec.Adopt.NodeLabels = map[string]string{ProgressLabel: "installed", v1alpha1.RoleLabel(Pool): ""}
	return nil
}

// commandsOf reads the payload from the DaemonSet, as its environment differs from one release of the original to the next.
func commandsOf(pod *corev1.PodSpec) (image string, _ *v1alpha1.Commands) {
	i := slices.IndexFunc(pod.Containers, func(container corev1.Container) bool { return container.Name == "kata-install" })
	if i < 0 {
		return "", nil
	}
	container := pod.Containers[i]
	command := slices.Concat(container.Command, container.Args)
	if len(container.Command) == 0 || command[len(command)-1] != "install" {
		return "", nil
	}
	stage := func(action, done string) []v1alpha1.Stage {
		run := v1alpha1.Command{Command: slices.Concat(command[:len(command)-1], []string{action}), DoneLabels: map[string]string{ProgressLabel: done}}
		return []v1alpha1.Stage{{
			Name: action, Run: []v1alpha1.Command{run}, UsesAPI: true,
			Env: container.Env, Volumes: pod.Volumes, VolumeMounts: container.VolumeMounts,
		}}
	}
	return container.Image, &v1alpha1.Commands{Install: stage("install", "installed"), Uninstall: stage("uninstall", "uninstalled")}
}
