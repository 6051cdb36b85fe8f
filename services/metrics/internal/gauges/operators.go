package gauges

import configv1 "github.com/openshift/api/config/v1"

// The cluster-version operator's series, so that the same alerts work with and without OpenShift.
var (
	operatorUp        = gauge("cluster_operator_up", "1 if the ClusterOperator is Available.", "name", "version", "reason")
	operatorCondition = gauge("cluster_operator_conditions", "1 for a condition that is True, 0 for False, and absent for Unknown.", "name", "condition", "reason")
)

func (s snapshot) exportOperators(out scrape) {
	for _, operator := range first(s.operators, maxObjectsOfKind) {
		var version string
		for _, entry := range operator.Status.Versions {
			if entry.Name == "operator" {
				version = entry.Version
			}
		}
		var available configv1.ClusterOperatorStatusCondition
		for _, c := range operator.Status.Conditions {
			if c.Type == configv1.OperatorAvailable {
				available = c
			}
			if c.Status != configv1.ConditionUnknown {
				out.set(operatorCondition, oneIf(c.Status == configv1.ConditionTrue), operator.Name, string(c.Type), c.Reason)
			}
		}
		out.set(operatorUp, oneIf(available.Status == configv1.ConditionTrue), operator.Name, version, available.Reason)
	}
}
