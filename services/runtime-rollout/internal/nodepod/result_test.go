package nodepod_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/plan"
)

func TestRead(t *testing.T) {
	const started = `startedAt: "2030-01-01T00:00:00Z"`
	agent := func(phase, state string) string {
		return "{phase: " + phase + ", containerStatuses: [{name: agent, image: payload, state: {" + state + "}}]}"
	}
	for name, test := range map[string]struct {
		status string
		state  plan.PodState
		reason string
	}{
		"new":                       {`{phase: Pending}`, plan.PodPending, ""},
		"being created":             {agent("Pending", "waiting: {reason: PodInitializing}"), plan.PodPending, ""},
		"backing off a pull":        {agent("Pending", "waiting: {reason: ImagePullBackOff}"), plan.PodStuck, "ImagePullFailed"},
		"a missing Secret":          {agent("Pending", "waiting: {reason: CreateContainerConfigError}"), plan.PodStuck, "CreateContainerConfigError"},
		"no such image name":        {agent("Pending", "waiting: {reason: InvalidImageName}"), plan.PodInvalid, "ImagePullFailed"},
		"running":                   {agent("Running", "running: {}"), plan.PodRunning, ""},
		"done, before its phase is": {agent("Running", "terminated: {exitCode: 0}"), plan.PodDone, ""},
		"undone":                    {agent("Failed", `terminated: {exitCode: 1, message: '{"result":"Undone","reason":"Why"}'}`), plan.PodUndone, "Why"},
		"done, and then killed":     {agent("Failed", `terminated: {exitCode: 137, message: '{"result":"Done"}'}`), plan.PodBroken, "AgentKilled"},
		"killed":                    {agent("Failed", "terminated: {exitCode: 137, reason: OOMKilled}"), plan.PodBroken, "AgentKilled"},
		"turned away":               {`{phase: Failed, reason: OutOfpods}`, plan.PodRejected, "OutOfpods"},
		"evicted before it started": {
			`{phase: Failed, reason: Evicted, containerStatuses: [{state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]}`,
			plan.PodRejected, "Evicted",
		},
		"evicted while it ran": {
			`{phase: Failed, reason: Evicted, containerStatuses: [{state: {terminated: {exitCode: 137, ` + started + `}}}]}`,
			plan.PodBroken, "AgentKilled",
		},
		"evicted, and its container is gone": {
			`{phase: Failed, reason: Evicted, containerStatuses: [{state: {terminated: {exitCode: 137}}, lastState: {terminated: {exitCode: 137}}}]}`,
			plan.PodBroken, "Evicted",
		},
		"the agent wasn't copied": {`{phase: Failed, initContainerStatuses: [{state: {terminated: {exitCode: 1}}}]}`, plan.PodRejected, "AgentNotStarted"},
	} {
		var pod corev1.Pod
		require.NoError(t, yaml.UnmarshalStrict([]byte(test.status), &pod.Status), name)
		read := nodepod.Read(&pod)
		assert.Equal(t, test.state, read.State, name)
		assert.Equal(t, test.reason, read.Reason, name)
	}
}
