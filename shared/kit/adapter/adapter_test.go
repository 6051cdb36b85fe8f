package adapter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"shoal.dev/shared/api/v1alpha1"
)

func TestNamesFitALabelAndStayDistinct(t *testing.T) {
	nameOf := func(owner string) string {
		return (&Rollouts{kind: "CcRuntime"}).Name(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: owner}})
	}
	assert.Equal(t, "ccruntime-sample", nameOf("sample"))
	long := strings.Repeat("a.", 100)
	assert.NotEqual(t, nameOf(long+"x"), nameOf(long+"y"))
	assert.Empty(t, validation.IsValidLabelValue(nameOf(long+"x")))
	assert.Empty(t, validation.IsDNS1123Subdomain(nameOf(long+"x")))
}

func TestNodeStates(t *testing.T) {
	status := &v1alpha1.RuntimeRolloutStatus{Revision: "new", Attempt: "2"}
	failure := func(attempt, goal string, skipped bool) v1alpha1.NodeRecord {
		return v1alpha1.NodeRecord{Failure: &v1alpha1.NodeFailure{Attempt: attempt, Goals: []string{goal}, Skipped: skipped}}
	}
	for name, c := range map[string]struct {
		record v1alpha1.NodeRecord
		wanted bool
		want   State
	}{
		"untouched":          {v1alpha1.NodeRecord{}, true, WaitingToInstall},
		"verified":           {v1alpha1.NodeRecord{Revision: "new"}, true, Installed},
		"outdated":           {v1alpha1.NodeRecord{Revision: "old"}, true, WaitingToInstall},
		"lost":               {v1alpha1.NodeRecord{Revision: "new", Lost: true}, true, WaitingToInstall},
		"being repaired":     {v1alpha1.NodeRecord{Revision: "new", Work: &v1alpha1.NodeWork{Task: v1alpha1.TaskRepair}}, true, Installing},
		"failed":             {failure("2", "new", false), true, FailedToInstall},
		"failed and retried": {failure("1", "new", false), true, WaitingToInstall},
		"unfit":              {failure("2", "new", true), true, Skipped},
		"deselected":         {failure("2", "new", false), false, WaitingToUninstall},
		"being removed":      {v1alpha1.NodeRecord{Work: &v1alpha1.NodeWork{Task: v1alpha1.TaskUninstall}}, false, Uninstalling},
		"removal failed":     {failure("2", "", false), false, FailedToUninstall},
	} {
		assert.Equal(t, c.want, describe("node", c.record, c.wanted, status).State, name)
	}
}
