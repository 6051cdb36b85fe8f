package kit

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"shoal.dev/shared/api/v1alpha1"
)

func TestOutcomesBecomeConditions(t *testing.T) {
	// One status goes through all of them, so that each must also clear what the last one set.
	var health v1alpha1.Health
	for generation, test := range []struct {
		outcome    Outcome
		conditions []string
		readBack   State
	}{
		{Waiting("Busy", "m"), []string{"Ready=False", "Reconciling=True"}, StateWaiting},
		{Stalled("Bad", "m"), []string{"Ready=False", "Stalled=True"}, StateStalled},
		{Failed(errors.New("m")), []string{"Ready=False", "Reconciling=True"}, StateWaiting},
		{Failed(fmt.Errorf("Secret a/b %w", ErrNotOurs)), []string{"Ready=False", "Stalled=True"}, StateStalled},
		{Done("Fine", "m"), []string{"Ready=True"}, StateDone},
	} {
		test.outcome.Record(&health, int64(generation))
		var conditions []string
		for _, condition := range health.Conditions {
			conditions = append(conditions, fmt.Sprintf("%s=%s", condition.Type, condition.Status))
			assert.EqualValues(t, generation, condition.ObservedGeneration)
		}
		assert.Equal(t, test.conditions, conditions)
		assert.Equal(t, test.readBack, OutcomeOf(&health, int64(generation)).State)
		assert.Equal(t, "NotObserved", OutcomeOf(&health, int64(generation+1)).Reason)
	}
}

func TestLongMessagesAreCutBetweenCharacters(t *testing.T) {
	message := Stalled("Long", "%s", strings.Repeat("é", 5000)).Message
	assert.LessOrEqual(t, len(message), maxMessageBytes)
	assert.True(t, utf8.ValidString(message))
}

func TestEnumerate(t *testing.T) {
	assert.Equal(t, "a, b", Enumerate([]string{"a", "b"}))
	assert.Equal(t, "a, b, c, d, e and 2 more", Enumerate(strings.Split("abcdefg", "")))
}
