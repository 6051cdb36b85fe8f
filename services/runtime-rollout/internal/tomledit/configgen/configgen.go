// Package configgen makes containerd configs as admins write them, for property tests.
package configgen

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"
)

// Sample is a config, and a release of containerd that starts with it.
type Sample struct{ Text, Containerd string }

func Config() *rapid.Generator[Sample] {
	return rapid.Custom(func(t *rapid.T) Sample {
		release := rapid.SampledFrom([]string{"1.6.20", "1.7.28", "2.1.4", "2.4.2"}).Draw(t, "containerd")
		schema := rapid.IntRange(1, map[string]int{"1.6.20": 2, "1.7.28": 2, "2.1.4": 3, "2.4.2": 4}[release]).Draw(t, "version")
		plugins := []string{`plugins.cri`, `plugins."io.containerd.grpc.v1.cri"`, `plugins.'io.containerd.cri.v1.runtime'`}[min(schema, 3)-1:]
		plugin, head := plugins[0], fmt.Sprintf("version = %d\n", schema)
		if release > "2" {
			plugin = rapid.SampledFrom(plugins).Draw(t, "plugin") // containerd 2 reads newer tables in an older file.
		}
		if schema == 1 {
			head = "disabled_plugins = []\n"
		}
		sections := []string{
			"[debug]\n\tlevel = 'info' # why not\n",
			"[timeouts]\n\"io.containerd.timeout.task.state\" = \"2s\"\n",
			"[" + plugin + "]\nenable_selinux = false\n",
			"[" + plugin + ".containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n" +
				"[" + plugin + ".containerd.runtimes.nvidia]\nruntime_type = 'io.containerd.runc.v2'\noptions = { BinaryName = \"/usr/bin/nvidia\" }\n",
			"[" + plugin + ".cni]\nconf_template = \"\"\"\n[not.a.table]\n# not a comment\n\"\"\"\n",
		}
		filler := rapid.SampledFrom([]string{"", "\n", "\n\n", "# größe [x]\n", "  \t\n", "# BEGIN ANSIBLE MANAGED BLOCK\n"})
		text := filler.Draw(t, "head")
		if count := rapid.IntRange(-1, len(sections)).Draw(t, "sections"); count >= 0 {
			text += head
			for _, section := range rapid.Permutation(sections).Draw(t, "order")[:count] {
				text += section + filler.Draw(t, "filler")
			}
		}
		if rapid.Bool().Draw(t, "no final newline") {
			text = strings.TrimSuffix(text, "\n")
		}
		if rapid.Bool().Draw(t, "CRLF") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		if release < "2" && rapid.Bool().Draw(t, "BOM") {
			text = "\ufeff" + text
		}
		return Sample{text, release}
	})
}
