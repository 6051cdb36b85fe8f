// Package machineconfig installs a runtime through OpenShift's machine-config operator (MCO).
//
// Shoal writes a MachineConfig and a pool, and moves nodes in and out of the pool. The MCO merges a pool's
// MachineConfigs into a rendered one, and drains and reboots each node into that. What a node has is read
// from the rendered config that it runs, so no step depends on catching the MCO at work.
//
// Only installer.go watches and writes. The rest is pure.
package machineconfig

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/pelletier/go-toml/v2"
	"github.com/vincent-petithory/dataurl"
	corev1 "k8s.io/api/core/v1"

	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
)

const (
	annotationPrefix = "machineconfiguration.openshift.io/"
	// logLevelFile is what the MCO makes of a ContainerRuntimeConfig's logLevel.
	logLevelFile = "/etc/crio/crio.conf.d/01-ctrcfg-logLevel"
)

// Node adds what the MCO says of a node.
type Node struct {
	*plan.Node
	// Current and Desired name rendered configs.
	Current, Desired string
	State, Reason    string
}

func nodeOf(node *corev1.Node) Node {
	read := func(name string) string { return node.Annotations[annotationPrefix+name] }
	return Node{
		Node: plan.NodeOf(node), State: read("state"), Reason: read("reason"),
		Current: read("currentConfig"), Desired: cmp.Or(read("desiredConfig"), read("currentConfig")),
	}
}

func (n Node) degraded() bool { return n.State == "Degraded" || n.State == "Unreconcilable" }

func (n Node) moving() bool { return n.State != "Done" || n.Current != n.Desired }

func (n Node) ready() bool { return n.Ready == corev1.ConditionTrue }

func (n Node) hasLabel(key string) bool {
	_, labelled := n.Labels[key]
	return labelled
}

// unlisted returns a handler that the kubelet should list and doesn't. An empty list tells nothing.
func (n Node) unlisted(handlers []string) string {
	for _, handler := range handlers {
		if len(n.Handlers) > 0 && !slices.Contains(n.Handlers, handler) {
			return handler
		}
	}
	return ""
}

// renderedFor says whether the name is that of one of the pool's rendered configs, rendered-<pool>-<hash>.
func renderedFor(name, pool string) bool {
	hash, found := strings.CutPrefix(name, "rendered-"+pool+"-")
	return found && !strings.Contains(hash, "-")
}

// Config is what matters of a MachineConfig. A rendered one is hundreds of kilobytes, and clusters keep them all.
type Config struct {
	Name string
	// Rollout is the one that made or adopted it, if any.
	Rollout         string
	Extensions      []string
	OSImageURL      string
	KernelArguments []string
	LogLevel        string
}

func configOf(config *mcfgv1.MachineConfig) Config {
	return Config{
		Name: config.Name, Rollout: config.Labels[v1alpha1.RolloutLabel],
		Extensions: config.Spec.Extensions, OSImageURL: config.Spec.OSImageURL, KernelArguments: config.Spec.KernelArguments,
		LogLevel: cmp.Or(logLevelOf(config.Spec.Config.Raw), v1alpha1.DefaultLogLevel),
	}
}

// logLevelOf is empty if the Ignition config sets no level that can be read.
func logLevelOf(ignition []byte) string {
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}
	if json.Unmarshal(ignition, &config) != nil {
		return ""
	}
	for _, file := range config.Storage.Files {
		if file.Path != logLevelFile {
			continue
		}
		var dropIn struct {
			Crio struct {
				Runtime struct {
					LogLevel string `toml:"log_level"`
				}
			}
		}
		if text, err := dataurl.DecodeString(file.Contents.Source); err == nil && toml.Unmarshal(text.Data, &dropIn) == nil {
			return dropIn.Crio.Runtime.LogLevel
		}
	}
	return ""
}

// holds says whether a rendered config has the runtime in it, at any log level.
func (c Config) holds(spec *v1alpha1.MachineConfig) bool {
	return containsAll(c.Extensions, spec.Extensions) && containsAll(c.KernelArguments, spec.KernelArguments) &&
		(spec.OSImageURL == "" || spec.OSImageURL == c.OSImageURL)
}

func containsAll(whole, part []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(whole, item) })
}
