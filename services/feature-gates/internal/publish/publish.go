// Package publish keeps the FeatureSet in step with the user's ConfigMap.
package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/feature-gates/internal/gates"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

const (
	// SourceName is the ConfigMap that users edit.
	SourceName = "osc-feature-gates"
	// memoryName is a second copy of the gates, so that deleting or editing the FeatureSet turns none off.
	memoryName = "feature-gates-last-good"
	memoryKey  = "gates.json"
)

type publisher struct {
	service         *kit.Service
	sourceKey       kit.Key
	sources, memory *kit.Store[*corev1.ConfigMap]
	sets            *kit.Store[*v1alpha1.FeatureSet]
}

// SetUp declares the service's watches and its one loop.
func SetUp(service *kit.Service, sourceNamespace string) {
	p := &publisher{
		service: service, sourceKey: kit.Key{Namespace: sourceNamespace, Name: SourceName},
		sources: kit.Watch[*corev1.ConfigMap](service, "configmaps", kit.Filter{Namespace: sourceNamespace, Name: SourceName}),
		memory:  kit.Watch[*corev1.ConfigMap](service, "configmaps", kit.Filter{Namespace: service.Namespace, Name: memoryName}),
		sets:    kit.Watch[*v1alpha1.FeatureSet](service, "featuresets", kit.Filter{}),
	}
	loop := kit.NewLoop(service, "FeatureSet", 1, p.sync)
	wake := func() { loop.Wake(kit.Key{Name: v1alpha1.FeatureSetName}) }
	p.sources.Notify(wake)
	p.memory.Notify(wake)
	p.sets.Notify(wake)
}

func (p *publisher) sync(ctx context.Context, _ kit.Key) kit.Outcome {
	source, _ := p.sources.Get(p.sourceKey.Namespace, SourceName)
	memory, _ := p.memory.Get(p.service.Namespace, memoryName)
	set, _ := p.sets.Get("", v1alpha1.FeatureSetName)
	resolved, problems := gates.Resolve(dataOf(source), previous(memory, set))

	if set == nil || !slices.Equal(resolved, set.Gates) {
		// The caches of a replica that has just taken over may be behind, and an old false must not turn a gate off.
		var err error
		if source, err = fetch(ctx, p.sources, p.sourceKey.Namespace, SourceName); err == nil {
			memory, err = fetch(ctx, p.memory, p.service.Namespace, memoryName)
		}
		if err != nil {
			return kit.Failed(err)
		}
		resolved, problems = gates.Resolve(dataOf(source), previous(memory, set))
	}

	set, err := p.store(ctx, resolved, source)
	if err != nil {
		return kit.Failed(err)
	}
	return p.report(ctx, set, source, p.outcome(source, resolved, problems))
}

// fetch returns nil for a ConfigMap that doesn't exist.
func fetch(ctx context.Context, store *kit.Store[*corev1.ConfigMap], namespace, name string) (*corev1.ConfigMap, error) {
	configMap, err := store.Fetch(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read ConfigMap %s/%s: %w", namespace, name, err)
	}
	return configMap, nil
}

func dataOf(source *corev1.ConfigMap) map[string]string {
	data := map[string]string{}
	if source != nil {
		maps.Copy(data, source.Data)
		for key, value := range source.BinaryData {
			data[key] = string(value)
		}
	}
	return data
}

func previous(memory *corev1.ConfigMap, set *v1alpha1.FeatureSet) (remembered []v1alpha1.Gate) {
	if memory != nil && json.Unmarshal([]byte(memory.Data[memoryKey]), &remembered) == nil {
		return remembered
	}
	if set != nil {
		return set.Gates
	}
	return nil
}

// store writes the memory first, so that nothing is published that could be forgotten.
func (p *publisher) store(ctx context.Context, resolved []v1alpha1.Gate, source *corev1.ConfigMap) (*v1alpha1.FeatureSet, error) {
	text, err := json.Marshal(resolved)
	if err != nil {
		return nil, err
	}
	if _, err := p.memory.Adopt(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.service.Namespace, Name: memoryName},
		Data:       map[string]string{memoryKey: string(text)},
	}); err != nil {
		return nil, err
	}
	origin := map[string]string{v1alpha1.GateSourceAnnotation: p.sourceKey.String(), v1alpha1.GateSourceVersionAnnotation: ""}
	if source != nil {
		origin[v1alpha1.GateSourceVersionAnnotation] = source.ResourceVersion
	}
	return p.sets.Adopt(ctx, &v1alpha1.FeatureSet{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.FeatureSetName, Annotations: origin}, Gates: resolved})
}

func (p *publisher) outcome(source *corev1.ConfigMap, resolved []v1alpha1.Gate, problems []string) kit.Outcome {
	if len(problems) > 0 {
		return kit.Stalled("InvalidGates", "ConfigMap %s: %s", p.sourceKey, strings.Join(problems, ". "))
	}
	for _, gate := range resolved {
		if gate.Origin == v1alpha1.OriginKept {
			return kit.Done("GateKept", "ConfigMap %s: %s", p.sourceKey, gate.Message)
		}
	}
	if source == nil {
		return kit.Done("Defaults", "there is no ConfigMap %s, so every gate has its default", p.sourceKey)
	}
	return kit.Done("Published", "the gates are those of ConfigMap %s", p.sourceKey)
}

// report also warns on the ConfigMap, which is where its author looks.
func (p *publisher) report(ctx context.Context, set *v1alpha1.FeatureSet, source *corev1.ConfigMap, outcome kit.Outcome) kit.Outcome {
	reported := kit.Copy(set)
	outcome.Record(reported.Health(), reported.Generation)
	if equality.Semantic.DeepEqual(set.Status, reported.Status) {
		return outcome
	}
	if _, err := p.sets.UpdateStatus(ctx, reported); err != nil {
		return outcome.Retry(fmt.Errorf("write status: %w", err))
	}
	if outcome.State == kit.StateStalled {
		p.service.Warn(source, outcome.Reason, outcome.Message)
	} else {
		p.service.Event(reported, outcome.Reason, outcome.Message)
	}
	return outcome
}
