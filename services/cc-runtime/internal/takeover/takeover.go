// Package takeover retires the DaemonSets that the Confidential Containers operator left, without disturbing their nodes.
package takeover

import (
	"context"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/cc-runtime/translate"
	"shoal.dev/shared/kit"
)

const (
	installer = "cc-operator-daemon-install"
	// guardName is the chart's admission policy, which stops the installer's preStop hook at its first step.
	guardName = "shoal-cc-runtime-takeover"
	// guardDelay is ample for every API server to load a new policy. None tells when it has.
	guardDelay = 5 * time.Second
)

// Leftovers are the original's DaemonSets, in whichever namespace it kept them.
type Leftovers struct {
	stores []*kit.Store[*appsv1.DaemonSet]
	guard  *kit.Store[*admissionv1.ValidatingAdmissionPolicyBinding]
}

// Watch starts the watches.
func Watch(service *kit.Service) *Leftovers {
	l := &Leftovers{guard: kit.Watch[*admissionv1.ValidatingAdmissionPolicyBinding](service, "validatingadmissionpolicybindings", kit.Filter{Name: guardName})}
	for _, name := range []string{"cc-operator-pre-install-daemon", "cc-operator-post-uninstall-daemon", installer, "cc-operator-daemon-uninstall"} {
		l.stores = append(l.stores, kit.Watch[*appsv1.DaemonSet](service, "daemonsets", kit.Filter{Name: name}))
	}
	return l
}

// Notify calls wake on any change.
func (l *Leftovers) Notify(wake func()) {
	l.guard.Notify(wake)
	for _, store := range l.stores {
		store.Notify(wake)
	}
}

// Of lists a CcRuntime's DaemonSets. Those of the hooks name no owner.
func (l *Leftovers) Of(owner string) (found []*appsv1.DaemonSet) {
	for _, store := range l.stores {
		for _, set := range store.List() {
			if ref := metav1.GetControllerOf(set); set.DeletionTimestamp == nil && (ref == nil || ref.Kind == "CcRuntime" && ref.Name == owner) {
				found = append(found, set)
			}
		}
	}
	return found
}

// Retire deletes a CcRuntime's DaemonSets, which would install again on each new or rebooted node.
// It deletes none unless that is harmless, and the nodes have the image that they are about to be credited with.
func (l *Leftovers) Retire(ctx context.Context, owner, image string) (outcome kit.Outcome, retired bool) {
	sets := l.Of(owner)
	for _, set := range sets {
		if set.Name != installer {
			continue
		}
		if outcome, harmless := l.check(set, &set.Spec.Template.Spec.Containers[0], image); !harmless {
			return outcome, false
		}
	}
	for _, set := range sets {
		if err := l.stores[0].Delete(ctx, set); err != nil {
			return kit.Failed(fmt.Errorf("delete DaemonSet %s: %w", kit.KeyOf(set), err)), false
		}
	}
	return kit.Outcome{}, true
}

func (l *Leftovers) check(set *appsv1.DaemonSet, container *corev1.Container, image string) (kit.Outcome, bool) {
	if container.Image != image {
		return kit.Stalled("OriginalOutdated", "nodes run %s, as the original never acted on the change to %s: set spec.config.payloadImage back, and change it once this CcRuntime is Ready",
			container.Image, image), false
	}
	var preStop []string
	if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Exec != nil {
		preStop = hooks.PreStop.Exec.Command
	}
	// The scripts only die of a SIGTERM. kata-deploy's binary uninstalls, and of other programs nothing is known.
	if !translate.IsScript(container.Command) || len(preStop) > 0 && !translate.IsReset(preStop) {
		return kit.Stalled("OriginalInstallerRemains", "stopping the pods of DaemonSet %s may reset or uninstall their nodes, so Shoal leaves that to you: delete it when that is safe",
			kit.KeyOf(set)), false
	}
	guard, found := l.guard.Get("", guardName)
	if !found {
		return kit.Stalled("TakeoverGuardMissing", "ValidatingAdmissionPolicyBinding %s is missing, without which deleting DaemonSet %s restarts every node's runtime: upgrade the cc-runtime release to restore it",
			guardName, kit.KeyOf(set)), false
	}
	if wait := time.Until(guard.CreationTimestamp.Add(guardDelay)); wait > 0 {
		return kit.Waiting("TakingOver", "waiting for the policy %s to take effect", guardName).RecheckAfter(wait), false
	}
	return kit.Outcome{}, true
}
