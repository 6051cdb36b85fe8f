// Package providertest makes small providers, and serves them as GitHub, GitLab and registries do.
package providertest

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"shoal.dev/services/provider-installer/release"
)

//go:embed components.yaml.tmpl
var components string

// Provider describes a release that is laid out as real ones are.
type Provider struct {
	// Name starts the names of its objects.
	Name    string
	Version string
	// Contract is v1beta1 unless set.
	Contract string
	// Stored are the versions of its CRD, of which the last is the storage version. Empty: v1.
	Stored []string
	// Group and Kind are those of its CRD. Empty: <Name>.example.com and Widget.
	Group, Kind string
	// Extra is further YAML documents.
	Extra string
}

// Image is that of its controller.
func (p Provider) Image() string { return "registry.example.com/capi/" + p.Name + ":" + p.Version }

// Release returns its two files.
func (p Provider) Release() *release.Release {
	p.Group, p.Kind = cmp.Or(p.Group, p.Name+".example.com"), cmp.Or(p.Kind, "Widget")
	if len(p.Stored) == 0 {
		p.Stored = []string{"v1"}
	}
	var text strings.Builder
	functions := template.FuncMap{"lower": strings.ToLower, "storage": func() string { return p.Stored[len(p.Stored)-1] }}
	if err := template.Must(template.New("").Funcs(functions).Parse(components)).Execute(&text, p); err != nil {
		panic(err)
	}
	version, _ := release.ParseVersion(p.Version)
	metadata := fmt.Sprintf("releaseSeries:\n- {major: %d, minor: %d, contract: %s}\n", version.Major, version.Minor, cmp.Or(p.Contract, "v1beta1"))
	return &release.Release{Version: p.Version, Metadata: []byte(metadata), Components: []byte(text.String())}
}
