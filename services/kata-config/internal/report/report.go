// Package report puts a rollout's progress into a KataConfig's status. It is pure.
package report

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/adapter"
)

// Nodes sets the classes and the lists of nodes. A nil rollout has none.
func Nodes(status *kataconfig.Status, rollout *v1alpha1.RuntimeRollout, nodes []adapter.Node, waitingForReboot []string) {
	n := kataconfig.Nodes{WaitingForReboot: waitingForReboot}
	lists := map[adapter.State]*[]string{
		adapter.Installed: &n.Installed, adapter.Installing: &n.Installing,
		adapter.WaitingToInstall: &n.WaitingToInstall, adapter.FailedToInstall: &n.FailedToInstall,
		adapter.Uninstalling: &n.Uninstalling, adapter.WaitingToUninstall: &n.WaitingToUninstall, adapter.FailedToUninstall: &n.FailedToUninstall,
	}
	status.RuntimeClasses = nil
	skipped := map[string]bool{}
	if rollout != nil && rollout.Status.Revision != "" {
		for _, class := range rollout.Spec.RuntimeClasses {
			status.RuntimeClasses = append(status.RuntimeClasses, class.Name)
		}
		for _, note := range rollout.Status.SkippedNodes {
			n.Skipped, skipped[note.Name] = append(n.Skipped, note.Name), true
		}
	}
	for _, node := range nodes {
		if list := lists[node.State]; list != nil && (node.State != adapter.WaitingToInstall || !skipped[node.Name]) {
			*list = append(*list, node.Name)
		}
	}
	n.ReadyNodeCount = len(n.Installed)
	n.NodeCount = len(n.Installed) + len(n.Installing) + len(n.WaitingToInstall) + len(n.FailedToInstall)
	status.KataNodes = n
}

// Outcome sets the conditions that follow from a sync. Settled says that some revision has reached every node before.
func Outcome(object *kataconfig.KataConfig, outcome kit.Outcome, settled bool) {
	object.Status.ObservedGeneration = object.Generation
	object.Status.WaitingForMcoToStart = outcome.Reason == v1alpha1.ReasonRendering

	progress := metav1.Condition{Type: kataconfig.ConditionInProgress, Status: metav1.ConditionTrue, Message: outcome.Message, ObservedGeneration: object.Generation}
	switch deleting := object.DeletionTimestamp != nil; {
	case outcome.State == kit.StateStalled || outcome.State == kit.StateFailed:
		progress.Reason = kataconfig.ReasonFailed
	case deleting && outcome.Reason == "WaitingForSandboxes":
		progress.Reason = kataconfig.ReasonBlocked
	case deleting:
		progress.Reason = kataconfig.ReasonUninstalling
	case outcome.State == kit.StateDone:
		progress.Status, progress.Message = metav1.ConditionFalse, ""
	case settled:
		progress.Reason = kataconfig.ReasonUpdating
	default:
		progress.Reason = kataconfig.ReasonInstalling
	}

	edit(&object.Status, func(health *v1alpha1.Health) {
		// It goes first, since scripts read conditions[0].
		meta.SetStatusCondition(&health.Conditions, progress)
		outcome.Record(health, object.Generation)
		if nodes := object.Status.KataNodes.WaitingForReboot; len(nodes) == 0 {
			meta.RemoveStatusCondition(&health.Conditions, kataconfig.ConditionRebootRequired)
		} else {
			meta.SetStatusCondition(&health.Conditions, metav1.Condition{
				Type: kataconfig.ConditionRebootRequired, Status: metav1.ConditionTrue, ObservedGeneration: object.Generation,
				Reason: "PackagesStaged", Message: "drain and reboot " + kit.Enumerate(nodes),
			})
		}
	})
}

// BesideOriginal is Outcome while the original runs. It sets only what that one's writes preserve, or the two would take turns for ever.
func BesideOriginal(object *kataconfig.KataConfig, outcome kit.Outcome) {
	edit(&object.Status, func(health *v1alpha1.Health) { outcome.Record(health, 0) })
}

func edit(status *kataconfig.Status, change func(*v1alpha1.Health)) {
	var health v1alpha1.Health
	for _, condition := range status.Conditions {
		health.Conditions = append(health.Conditions, metav1.Condition(condition))
	}
	change(&health)
	status.Conditions = nil
	for _, condition := range health.Conditions {
		status.Conditions = append(status.Conditions, kataconfig.Condition(condition))
	}
}
