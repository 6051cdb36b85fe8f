package gauges

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/survey"
)

const (
	maxClasses = 50
	// otherClasses stands for the classes past the limit, and those that are gone. No class can have this name.
	otherClasses = "(other)"
	remoteClass  = "kata-remote"
)

var (
	classPods = gauge("shoal_runtime_class_pods", "Pods that name a RuntimeClass, by phase.", "runtime_class", "phase")

	// The sandboxed-containers operator's series.
	remoteClassExists = gauge("kata_remote_runtimeclass_available", "1 if RuntimeClass kata-remote exists.")
	kataInstalled     = gauge("kata_config_installation_success", "1 if a KataConfig is Ready at its present spec.")
	remotePods        = gauge("kata_total_remote_pods", "Pods of class kata-remote, in any phase.")
	failedRemotePods  = gauge("kata_failed_remote_pods", "Pods of class kata-remote whose phase is Failed or Unknown.")
	remoteFailures    = gauge("kata_remote_workload_failure_ratio", "Failed pods of class kata-remote, from 0 to 100 percent of all.")
)

var phases = []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown}

type podGroup struct {
	class string
	phase corev1.PodPhase
}

// sandbox is all that is kept of a pod with a RuntimeClass. Nothing is kept of the others.
type sandbox = unique.Handle[podGroup]

func sandboxOf(pod *corev1.Pod) (sandbox, bool) {
	if pod.Spec.RuntimeClassName == nil {
		return sandbox{}, false
	}
	group := podGroup{*pod.Spec.RuntimeClassName, pod.Status.Phase}
	if !slices.Contains(phases, group.phase) {
		group.phase = corev1.PodUnknown
	}
	return unique.Make(group), true
}

// exportPods returns the counts that it has made, under their real class names.
func (s snapshot) exportPods(out scrape) map[podGroup]float64 {
	counts := map[podGroup]float64{}
	for _, pod := range s.pods {
		counts[pod.Value()]++
	}
	shown := map[podGroup]float64{}
	for _, class := range first(s.classes, maxClasses) {
		for _, phase := range phases {
			shown[podGroup{class, phase}] = 0
		}
	}
	for group, count := range counts {
		if _, known := shown[group]; !known {
			group.class = otherClasses
		}
		shown[group] += count
	}
	for group, count := range shown {
		out.set(classPods, count, group.class, string(group.phase))
	}
	return counts
}

func (s snapshot) exportKata(out scrape, counts map[podGroup]float64) {
	var total float64
	for _, phase := range phases {
		total += counts[podGroup{remoteClass, phase}]
	}
	failed := counts[podGroup{remoteClass, corev1.PodFailed}] + counts[podGroup{remoteClass, corev1.PodUnknown}]
	out.set(remotePods, total)
	out.set(failedRemotePods, failed)
	out.set(remoteFailures, 100*failed/max(total, 1))
	out.set(remoteClassExists, oneIf(slices.Contains(s.classes, remoteClass)))

	installed := false
	for _, area := range s.areas {
		for _, service := range area.Services {
			installed = installed || slices.ContainsFunc(service.Objects, func(object survey.Object) bool {
				return object.Kind.Kind == "KataConfig" && !object.Deleting && object.Outcome().State == kit.StateDone
			})
		}
	}
	out.set(kataInstalled, oneIf(installed))
}
