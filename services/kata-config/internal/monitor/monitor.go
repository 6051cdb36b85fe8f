// Package monitor runs kata-monitor beside OpenShift's Kata packages, with the rights that it needs.
package monitor

import (
	"context"
	"errors"
	"fmt"

	securityv1 "github.com/openshift/api/security/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/services/kata-config/internal/takeover"
	"shoal.dev/shared/kit"
)

func init() { kit.Register(securityv1.Install) }

// Monitor keeps kata-monitor's objects.
type Monitor struct {
	namespace, image string

	namespaces  *kit.Store[*corev1.Namespace]
	daemonSets  *kit.Store[*appsv1.DaemonSet]
	constraints *kit.Store[*securityv1.SecurityContextConstraints]
}

// Watch declares the watches. With no image, there is no monitor.
func Watch(service *kit.Service, namespace, image string) *Monitor {
	return &Monitor{
		namespace: namespace, image: image,
		namespaces:  kit.Watch[*corev1.Namespace](service, "namespaces", kit.Filter{Name: namespace}),
		daemonSets:  kit.Watch[*appsv1.DaemonSet](service, "daemonsets", kit.Filter{Namespace: namespace, Name: daemonSetName}),
		constraints: kit.Watch[*securityv1.SecurityContextConstraints](service, "securitycontextconstraints", kit.Filter{Name: constraintsName, Optional: true}),
	}
}

// Notify calls wake when one of the objects changes, but for the DaemonSet's counts of pods.
func (m *Monitor) Notify(wake func()) {
	m.namespaces.Notify(wake)
	m.constraints.Notify(wake)
	m.daemonSets.OnChange(func(change kit.Change[*appsv1.DaemonSet]) {
		if change.Old == nil || change.New == nil || change.Old.Generation != change.New.Generation || !labels.Equals(change.Old.Labels, change.New.Labels) {
			wake()
		}
	})
}

// Ensure makes the objects, or takes over the original's.
func (m *Monitor) Ensure(ctx context.Context) error {
	if m.image == "" {
		return m.Remove(ctx)
	}
	namespace, exists := m.namespaces.Get("", m.namespace)
	if !exists {
		return fmt.Errorf("kata-monitor's namespace %s is gone: upgrade the chart kata-config to bring it back", m.namespace)
	}
	if !labels.SelectorFromSet(namespaceLabels).Matches(labels.Set(namespace.Labels)) {
		if _, err := m.namespaces.Patch(ctx, "", m.namespace, map[string]any{"metadata": map[string]any{"labels": namespaceLabels}}); err != nil {
			return fmt.Errorf("label namespace %s: %w", m.namespace, err)
		}
	}
	if m.constraints.Served() {
		if err := adopt(ctx, m.constraints, constraints(m.namespace)); err != nil {
			return err
		}
	}
	return adopt(ctx, m.daemonSets, daemonSet(m.namespace, m.image))
}

func adopt[T kit.Object](ctx context.Context, store *kit.Store[T], desired T) error {
	live, err := store.Adopt(ctx, desired)
	if err != nil {
		return err
	}
	return takeover.Disown(ctx, store.Client, live)
}

// Remove deletes what Ensure made. The namespace keeps its labels, which other pods there may need by now.
func (m *Monitor) Remove(ctx context.Context) error {
	_, daemonSetErr := m.daemonSets.Remove(ctx, m.namespace, daemonSetName)
	_, constraintsErr := m.constraints.Remove(ctx, "", constraintsName)
	return errors.Join(daemonSetErr, constraintsErr)
}
