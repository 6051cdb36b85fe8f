package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"shoal.dev/shared/api/providers"
)

func TestManagerFlags(t *testing.T) {
	output := rendered(t, input(t, `
deployment:
  containers: [{name: manager, args: {--v: "9", --extra: "1"}}]
manager:
  maxConcurrentReconciles: 3
  controller: {groupKindConcurrency: {MetalMachine: 7}, recoverPanic: true}
  cacheNamespace: only
  profilerAddress: ":6060"
  syncPeriod: 9m59.6s
  verbosity: 0
  health: {healthProbeBindAddress: ":1", readinessEndpointName: up, livenessEndpointName: none}
  metrics: {bindAddress: ":2", diagnosticsAddress: ":3", insecureDiagnostics: true}
  webhook: {host: here, port: 4, certDir: /certs}
  leaderElection: {leaderElect: true, resourceNamespace: a, resourceName: b, leaseDuration: 1m, renewDeadline: 40s, retryPeriod: 0s}
  featureGates: {Topology: true, Added: false}
  additionalArgs: {--last: "1"}`, ""))
	assert.JSONEq(t, `[
		"--leader-elect", "--feature-gates=Added=false,Pools=true,Topology=true", "--extra=1", "--v=0",
		"--diagnostics-address=:3", "--health-addr=:1", "--insecure-diagnostics=true", "--leader-elect=true",
		"--leader-elect-lease-duration=60s", "--leader-elect-renew-deadline=40s", "--leader-election-id=a/b",
		"--max-concurrent-reconciles=3", "--metalmachine-concurrency=7", "--metrics-bind-addr=:2", "--namespace=only",
		"--profiler-address=:6060", "--sync-period=600s", "--webhook-cert-dir=/certs", "--webhook-host=here", "--webhook-port=4", "--last=1"
	]`, at(t, output, "Deployment/metal", "pod.containers.args"))
	assert.Equal(t, `"/up"`, at(t, output, "Deployment/metal", "pod.containers.readinessProbe.httpGet.path"))
	assert.Equal(t, []string{
		"spec.manager.controller.recoverPanic has no effect, as providers have no flag for it",
		"spec.manager.health.livenessEndpointName has no effect, as the container has no such HTTP probe",
	}, output.Warnings)
	assert.Equal(t, []string{
		"spec.manager.leaderElection has no effect without leaderElect: true",
		"spec.manager.leaderElection.resourceName and resourceNamespace have no effect one by one",
	}, rendered(t, input(t, "manager: {leaderElection: {resourceName: a}}", "")).Warnings)
}

func TestDeploymentSettings(t *testing.T) {
	deployment := func(name string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {template: {spec: {tolerations: [{key: a}], " +
			"containers: [{name: first, env: [{name: A, value: old}, {name: B}]}]}}}}\n---\n"
	}
	output := rendered(t, input(t, `
manager: {verbosity: 1}
deployment:
  replicas: 0
  serviceAccountName: mine
  nodeSelector: {a: b}
  tolerations: []
  affinity: {podAffinity: {}}
  imagePullSecrets: [{name: login}]
  containers: [{name: first, imageUrl: r.io/x, command: [/x], env: [{name: A, value: new}], resources: {limits: {cpu: 1}}}]
additionalDeployments:
  helper: {manager: {verbosity: 4}}
  absent: {}`, deployment("capm-controller-manager")+deployment("helper")))
	assert.JSONEq(t, `{
		"serviceAccountName": "mine", "nodeSelector": {"a": "b"}, "affinity": {"podAffinity": {}}, "imagePullSecrets": [{"name": "login"}],
		"containers": [{"name": "first", "image": "r.io/x", "command": ["/x"], "env": [{"name": "B"}, {"name": "A", "value": "new"}], "resources": {"limits": {"cpu": "1"}}}]
	}`, at(t, output, "Deployment/capm-controller-manager", "pod"))
	assert.Equal(t, "0", at(t, output, "Deployment/capm-controller-manager", "spec.replicas"))
	assert.Equal(t, `["--v=4"]`, at(t, output, "Deployment/helper", "pod.containers.args"))
	assert.Equal(t, "1", at(t, output, "Deployment/metal", "spec.replicas"))
	assert.Equal(t, []string{"spec.additionalDeployments[absent] matches no additional Deployment"}, output.Warnings)
}

// Fault 13.
func TestRenderIsDeterministicAndPure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flags := func(prefix string) map[string]string {
			return rapid.MapOfN(rapid.StringMatching("--"+prefix+"[a-z]{1,3}"), rapid.String(), 0, 6).Draw(t, prefix)
		}
		in := input(t, "", "")
		spec, _ := in.Provider.Parts()
		spec.Deployment = &providers.Deployment{Containers: []providers.Container{{Name: "manager", Args: flags("x")}}}
		spec.Manager = &providers.Manager{
			AdditionalArgs: flags("y"),
			FeatureGates:   rapid.MapOfN(rapid.StringMatching("[A-Z]{1,3}"), rapid.Bool(), 0, 6).Draw(t, "gates"),
			Controller:     &providers.Controller{GroupKindConcurrency: rapid.MapOfN(rapid.StringMatching("[abAB]{1,2}"), rapid.IntRange(1, 9), 0, 6).Draw(t, "kinds")},
		}
		before := in.Provider.DeepCopyObject()
		first, second := rendered(t, in), rendered(t, in)
		assert.Equal(t, first, second)
		assert.Equal(t, before, in.Provider)
	})
}
