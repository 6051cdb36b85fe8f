// Package gates declares the feature gates, and works out their values from what a user wrote.
package gates

import (
	"slices"
	"strings"

	"shoal.dev/shared/api/v1alpha1"
)

// Definition is one gate.
type Definition struct {
	Name string
	// Values are the canonical spellings. The first is the default.
	Values []string
	// Latched gates, once true, go off only by an explicit false.
	Latched bool
	Effect  string
}

const on, off = "true", "false"

// Table is the one place where gates are declared. docs/feature-gates.md is generated from it.
var Table = []Definition{{
	Name: v1alpha1.GateConfidential, Values: []string{off, on}, Latched: true,
	Effect: "Sandboxes are to be confidential VMs.",
}, {
	Name: v1alpha1.GateLayeredImageDeployment, Values: []string{off, on},
	Effect: "A KataConfig installs the node image that the ConfigMap `layered-image-deploy-cm` names, and not the extension.",
}, {
	Name: v1alpha1.GateDeploymentMode,
	Values: []string{
		string(v1alpha1.DeploymentDaemonSetFallback), string(v1alpha1.DeploymentMachineConfig), string(v1alpha1.DeploymentDaemonSet),
	},
	Effect: "How a KataConfig reaches nodes: through the machine-config operator, or through node pods. The default takes the first where its API exists.",
}, {
	Name: v1alpha1.GateCAAUpdateStrategy, Values: []string{string(v1alpha1.CAARollingUpdate), string(v1alpha1.CAAOnDelete)},
	Effect: "Whether cloud-api-adaptor's pods are replaced for you after a change, or only when you delete them.",
}}

// Synonyms are the other spellings of a value.
var Synonyms = map[string][]string{
	on:  {"yes", "on", "enabled", "enable", "1", "t", "y"},
	off: {"no", "off", "disabled", "disable", "0", "f", "n"},
}

// read returns the canonical spelling, whatever the text's case and the spaces or quotes around it.
func (d Definition) read(text string) (value string, ok bool) {
	text = strings.ToLower(strings.Trim(text, " \t\r\n\"'\u00a0\ufeff"))
	for _, value := range d.Values {
		if text == strings.ToLower(value) || slices.Contains(Synonyms[value], text) {
			return value, true
		}
	}
	return "", false
}
