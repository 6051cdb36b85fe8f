package gates

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"shoal.dev/shared/api/v1alpha1"
)

type data = map[string]string

// after resolves each version of the ConfigMap in turn.
func after(versions ...data) (set *v1alpha1.FeatureSet, problems []string) {
	set = &v1alpha1.FeatureSet{}
	for _, version := range versions {
		set.Gates, problems = Resolve(version, set.Gates)
	}
	return set, problems
}

func TestValuesReadAsPeopleMeanThem(t *testing.T) {
	for _, c := range []struct{ gate, text, want string }{
		{"confidential", "True", "true"}, {"confidential", " yes ", "true"}, {"confidential", "\ufeffON\r\n", "true"},
		{"confidential", `"true"`, "true"}, {"confidential", "1", "true"}, {"confidential", "No", "false"},
		{"deploymentMode", "daemonset\n", "DaemonSet"}, {"caaUpdateStrategy", "ONDELETE", "OnDelete"},
	} {
		set, problems := after(data{c.gate: c.text})
		assert.Equal(t, v1alpha1.Gate{Name: c.gate, Value: c.want, Origin: v1alpha1.OriginConfigMap}, set.Gate(c.gate))
		assert.Empty(t, problems)
	}
}

func TestHistories(t *testing.T) {
	const mode, confidential = "deploymentMode", "confidential"
	for name, c := range map[string]struct {
		gate     string
		versions []data
		value    string
		origin   v1alpha1.GateOrigin
		problem  string
	}{
		"no map":                    {mode, []data{nil}, "DaemonSetFallback", "Default", ""},
		"a removed key":             {mode, []data{{mode: "DaemonSet"}, {}}, "DaemonSetFallback", "Default", ""},
		"a typo after a good value": {mode, []data{{mode: "DaemonSet"}, {mode: "Deamon"}, {mode: ""}}, "DaemonSet", "Kept", "it stays DaemonSet"},
		"a typo at first":           {mode, []data{{mode: "yes"}}, "", "Unknown", `deploymentMode is "yes", and must be one of`},
		"a typo after the default":  {confidential, []data{nil, {confidential: "ture"}}, "", "Unknown", "waits"},
		"a removed latch":           {confidential, []data{{confidential: "true"}, nil, nil}, "true", "Kept", ""},
		"a misspelt latch":          {confidential, []data{{confidential: "true"}, {"confidental": "false"}}, "true", "Kept", "nearest is confidential"},
		"an explicit false":         {confidential, []data{{confidential: "true"}, {confidential: "off"}, nil}, "false", "Default", ""},
	} {
		t.Run(name, func(t *testing.T) {
			set, problems := after(c.versions...)
			assert.Equal(t, c.value, set.Gate(c.gate).Value)
			assert.Equal(t, c.origin, set.Gate(c.gate).Origin)
			assert.Equal(t, c.problem == "", len(problems) == 0)
			assert.Contains(t, strings.Join(problems, "\n"), c.problem)
		})
	}
}

func TestUnknownKeysAreReportedWithTheNearestGate(t *testing.T) {
	for key, want := range (data{
		"Confidential": "confidential", "layeredImage": "layeredImageDeployment", "layered-image-deployment": "layeredImageDeployment",
		"deployMode": "deploymentMode", "deployment_mode": "deploymentMode", "updateStrategy": "caaUpdateStrategy", "confidentialVMs": "confidential",
	}) {
		_, problems := after(data{key: "true"})
		assert.Equal(t, []string{key + " is no gate, and has no effect (the nearest is " + want + ")"}, problems)
	}

	many := data{}
	for i := range 5000 {
		many[fmt.Sprint("key", i)] = ""
	}
	_, problems := after(many)
	assert.Equal(t, []string{"4990 more keys are no gates"}, problems[maxUnknownKeys:])
}

func TestConfidentialFollowsItsLastReadableValue(t *testing.T) {
	meanings := data{"true": on, " Yes": on, "FALSE": off, "0": off, "flase": "", "": "", "null": "", "false # for now": ""}
	texts := rapid.SampledFrom([]string{"true", " Yes", "FALSE", "0", "flase", "", "null", "false # for now"})
	keys := rapid.SampledFrom([]string{"confidential", "Confidential", "confidental", "deploymentMode"})
	rapid.Check(t, func(t *rapid.T) {
		var gates []v1alpha1.Gate
		want := off
		for _, version := range rapid.SliceOf(rapid.MapOf(keys, texts)).Draw(t, "versions") {
			if meaning := meanings[version["confidential"]]; meaning != "" {
				want = meaning
			}
			gates, _ = Resolve(version, gates)
			isOn, _ := (&v1alpha1.FeatureSet{Gates: gates}).Confidential()
			require.Equal(t, want == on, isOn)
			again, _ := Resolve(version, gates)
			require.Equal(t, gates, again)
		}
	})
}

var update = flag.Bool("update", false, "rewrite the generated part of docs/feature-gates.md")

func TestDocsListTheTable(t *testing.T) {
	const file = "../../../../docs/feature-gates.md"
	table := "| Gate | Values, the default first | Effect |\n|---|---|---|\n"
	for _, gate := range Table {
		if gate.Latched {
			gate.Effect += " Once on, it goes off only by an explicit `false`."
		}
		table += fmt.Sprintf("| `%s` | `%s` | %s |\n", gate.Name, strings.Join(gate.Values, "`, `"), gate.Effect)
	}
	table += fmt.Sprintf("\n`true` may also be written `%s`, and `false` as `%s`.\n", strings.Join(Synonyms[on], "`, `"), strings.Join(Synonyms[off], "`, `"))

	page, err := os.ReadFile(file)
	require.NoError(t, err)
	generated := regexp.MustCompile(`(?s)(<!-- Generated.*?-->\n).*(<!-- End)`)
	require.Regexp(t, generated, string(page))
	want := generated.ReplaceAllString(string(page), "${1}"+table+"${2}")
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(want), 0o644))
		return
	}
	assert.Equal(t, want, string(page), "run: go test ./services/feature-gates/internal/gates -update")
}
