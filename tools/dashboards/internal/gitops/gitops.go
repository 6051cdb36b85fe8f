// Package gitops tells Argo CD and Flux how to read the health of Shoal's kinds.
package gitops

import (
	_ "embed"
	"fmt"

	"shoal.dev/shared/api/areas"
)

//go:embed health.lua
var healthScript string

// ArgoCD returns a merge patch for the ConfigMap argocd-cm.
func ArgoCD(kinds []areas.Kind) map[string]any {
	data := map[string]string{}
	for _, kind := range kinds {
		data["resource.customizations.health."+kind.Group+"_"+kind.Kind] = healthScript
	}
	return map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]string{"name": "argocd-cm"}, "data": data}
}

// FluxCheck is an entry of a Kustomization's spec.healthCheckExprs. Flux evaluates the expressions in this order.
type FluxCheck struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	InProgress string `json:"inProgress"`
	Failed     string `json:"failed"`
	Current    string `json:"current"`
}

// Flux returns a merge patch for a Kustomization.
func Flux(kinds []areas.Kind) map[string]map[string][]FluxCheck {
	const holds = "status.conditions.exists(c, c.type == '%s' && c.status == 'True')"
	var checks []FluxCheck
	for _, kind := range kinds {
		check := FluxCheck{
			// CEL can't ask whether status itself is there, so the CRDs give it a default.
			InProgress: "!has(status.conditions) || !has(status.observedGeneration) || status.observedGeneration != metadata.generation",
			Failed:     fmt.Sprintf(holds, "Stalled"),
			Current:    fmt.Sprintf(holds, "Ready"),
		}
		check.APIVersion, check.Kind = kind.GroupVersionKind().ToAPIVersionAndKind()
		checks = append(checks, check)
	}
	return map[string]map[string][]FluxCheck{"spec": {"healthCheckExprs": checks}}
}
