package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/providers"
)

// GatesFlag is the flag that switches a provider's features.
const GatesFlag = "--feature-gates"

func flagIndex(container *corev1.Container, flag string) int {
	return slices.IndexFunc(container.Args, func(argument string) bool { return strings.HasPrefix(argument, flag+"=") })
}

func setFlag(container *corev1.Container, flag, value string) {
	if i := flagIndex(container, flag); i >= 0 {
		container.Args[i] = flag + "=" + value
		return
	}
	container.Args = append(container.Args, flag+"="+value)
}

func setManager(container *corev1.Container, manager *providers.Manager) error {
	flags, err := managerFlags(manager)
	if err != nil {
		return err
	}
	if len(manager.FeatureGates) > 0 {
		released := ""
		if i := flagIndex(container, GatesFlag); i >= 0 {
			released = container.Args[i][len(GatesFlag)+1:]
		}
		flags[GatesFlag] = mergeGates(released, manager.FeatureGates)
	}
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		if flags[flag] != "" {
			setFlag(container, flag, flags[flag])
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(manager.AdditionalArgs)) {
		if flagIndex(container, flag) >= 0 {
			return fmt.Errorf("additionalArgs: the container has %s already; change it through deployment.containers[].args", flag)
		}
		setFlag(container, flag, manager.AdditionalArgs[flag])
	}
	setProbePath(container.LivenessProbe, manager.Health.LivenessEndpointName)
	setProbePath(container.ReadinessProbe, manager.Health.ReadinessEndpointName)
	return nil
}

// managerFlags maps flags to their values. An empty one is not set.
func managerFlags(manager *providers.Manager) (map[string]string, error) {
	var failures []error
	seconds := func(field, text string) string {
		duration, err := time.ParseDuration(text)
		if err != nil && text != "" {
			failures = append(failures, fmt.Errorf("%s: %q is not a duration, such as 90s or 10m", field, text))
		}
		if duration = duration.Round(time.Second); duration <= 0 {
			return ""
		}
		return fmt.Sprintf("%ds", duration/time.Second)
	}
	flags := map[string]string{
		"--namespace":           manager.CacheNamespace,
		"--profiler-address":    manager.ProfilerAddress,
		"--sync-period":         seconds("syncPeriod", manager.SyncPeriod),
		"--health-addr":         manager.Health.HealthProbeBindAddress,
		"--metrics-bind-addr":   manager.Metrics.BindAddress,
		"--diagnostics-address": manager.Metrics.DiagnosticsAddress,
		"--webhook-host":        manager.Webhook.Host,
		"--webhook-cert-dir":    manager.Webhook.CertDir,
	}
	if manager.MaxConcurrentReconciles != 0 {
		flags["--max-concurrent-reconciles"] = strconv.Itoa(manager.MaxConcurrentReconciles)
	}
	if manager.Verbosity != nil && *manager.Verbosity != 1 {
		flags["--v"] = strconv.Itoa(*manager.Verbosity)
	}
	if manager.Metrics.InsecureDiagnostics {
		flags["--insecure-diagnostics"] = "true"
	}
	if manager.Webhook.Port != nil {
		flags["--webhook-port"] = strconv.Itoa(*manager.Webhook.Port)
	}
	if manager.Controller != nil {
		for _, kind := range slices.Sorted(maps.Keys(manager.Controller.GroupKindConcurrency)) {
			flags["--"+strings.ToLower(kind)+"-concurrency"] = strconv.Itoa(manager.Controller.GroupKindConcurrency[kind])
		}
	}
	if election := manager.LeaderElection; election != nil && election.LeaderElect != nil {
		flags["--leader-elect"] = strconv.FormatBool(*election.LeaderElect)
		if *election.LeaderElect {
			flags["--leader-elect-lease-duration"] = seconds("leaderElection.leaseDuration", election.LeaseDuration)
			flags["--leader-elect-renew-deadline"] = seconds("leaderElection.renewDeadline", election.RenewDeadline)
			flags["--leader-elect-retry-period"] = seconds("leaderElection.retryPeriod", election.RetryPeriod)
			if election.ResourceNamespace != "" && election.ResourceName != "" {
				flags["--leader-election-id"] = election.ResourceNamespace + "/" + election.ResourceName
			}
		}
	}
	return flags, errors.Join(failures...)
}

func mergeGates(released string, wanted map[string]bool) string {
	gates := map[string]string{}
	for gate := range strings.SplitSeq(released, ",") {
		if name, value, valid := strings.Cut(gate, "="); valid {
			gates[name] = value
		}
	}
	for name, on := range wanted {
		gates[name] = strconv.FormatBool(on)
	}
	var entries []string
	for name, value := range gates {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return strings.Join(entries, ",")
}

func isHTTP(probe *corev1.Probe) bool { return probe != nil && probe.HTTPGet != nil }

func setProbePath(probe *corev1.Probe, name string) {
	if name != "" && isHTTP(probe) {
		probe.HTTPGet.Path = "/" + strings.TrimPrefix(name, "/")
	}
}

// withoutEffect warns of the fields that are set although they change nothing, as in the Cluster API operator.
func withoutEffect(manager *providers.Manager, container *corev1.Container) (warnings []string) {
	const (
		noFlag  = " has no effect, as providers have no flag for it"
		noProbe = " has no effect, as the container has no such HTTP probe"
	)
	controller, election := ptr.Deref(manager.Controller, providers.Controller{}), ptr.Deref(manager.LeaderElection, providers.LeaderElection{})
	tuned := election.LeaseDuration+election.RenewDeadline+election.RetryPeriod+election.ResourceName+election.ResourceNamespace != ""
	for warning, holds := range map[string]bool{
		"gracefulShutDown" + noFlag:              manager.GracefulShutDown != "",
		"controller.cacheSyncTimeout" + noFlag:   controller.CacheSyncTimeout != nil,
		"controller.recoverPanic" + noFlag:       controller.RecoverPanic != nil,
		"leaderElection.resourceLock" + noFlag:   election.ResourceLock != "",
		"health.livenessEndpointName" + noProbe:  manager.Health.LivenessEndpointName != "" && !isHTTP(container.LivenessProbe),
		"health.readinessEndpointName" + noProbe: manager.Health.ReadinessEndpointName != "" && !isHTTP(container.ReadinessProbe),

		"leaderElection has no effect without leaderElect: true":                      tuned && election.LeaderElect == nil,
		"leaderElection.resourceName and resourceNamespace have no effect one by one": (election.ResourceName == "") != (election.ResourceNamespace == ""),
	} {
		if holds {
			warnings = append(warnings, warning)
		}
	}
	slices.Sort(warnings)
	return warnings
}
