package verdict

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"shoal.dev/shared/kit/survey"
)

// wholeArea is the entry of status.versions that tools show.
const wholeArea = "operator"

// versions moves a service's entry once only its new pods run, and the area's once all services agree.
func versions(services []survey.Service, previous []configv1.OperandVersion) []configv1.OperandVersion {
	old := map[string]string{}
	for _, entry := range previous {
		old[entry.Name] = entry.Version
	}
	var entries []configv1.OperandVersion
	agreed := true
	for _, service := range services {
		version := old[service.Name]
		if service.Running && !service.Updating {
			version = service.Version
		}
		if version != "" {
			entries = append(entries, configv1.OperandVersion{Name: service.Name, Version: version})
		}
		agreed = agreed && version != "" && version == entries[0].Version
	}
	version := old[wholeArea]
	// Services that were never at one version have no old value to keep.
	if len(entries) == len(services) && (agreed || version == "") {
		version = entries[0].Version
	}
	if version == "" {
		return entries
	}
	return slices.Insert(entries, 0, configv1.OperandVersion{Name: wholeArea, Version: version})
}

// related tells oc adm inspect and must-gather what to collect.
func related(area survey.Area) []configv1.ObjectReference {
	var references []configv1.ObjectReference
	add := func(reference configv1.ObjectReference) {
		if !slices.Contains(references, reference) {
			references = append(references, reference)
		}
	}
	for i, service := range area.Services {
		if !service.Installed {
			continue
		}
		for _, kind := range area.Declared.Services[i].Kinds {
			if !kind.Namespaced {
				add(configv1.ObjectReference{Group: kind.Group, Resource: kind.Resource})
			}
		}
		for _, object := range service.Objects {
			if object.Kind.Namespaced {
				add(configv1.ObjectReference{Group: object.Kind.Group, Resource: object.Kind.Resource, Namespace: object.Key.Namespace})
			}
		}
		add(configv1.ObjectReference{Group: "apps", Resource: "deployments", Namespace: service.Namespace, Name: service.Name})
		add(configv1.ObjectReference{Resource: "namespaces", Name: service.Namespace})
	}
	return references
}
