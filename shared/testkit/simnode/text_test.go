package simnode

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	variables := map[string]string{"A": "1", "LOOP": "$(A)"}
	for text, want := range map[string]string{
		"$(A)-$(A)": "1-1", "$$(A)": "$(A)", "$$$(A)": "$1", "$(B)": "$(B)", "$(LOOP)": "$(A)", "$A ${A} $(A": "$A ${A} $(A", "$": "$",
	} {
		assert.Equal(t, want, expand(text, variables), text)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("$()A "))).Draw(t, "text")
		assert.Equal(t, text, expand(strings.ReplaceAll(text, "$", "$$"), variables), "doubling each $ keeps text as it is")
	})
}

func TestRebaseArgument(t *testing.T) {
	for arg, want := range map[string]string{
		"/host": "/root/host", "--root=/": "--root=/root", "-f=/a=b": "-f=/root/a=b", "/../../etc": "/root/etc",
		"run": "run", "key=/value": "key=/value", "--url=https://x/y": "--url=https://x/y", "": "",
	} {
		assert.Equal(t, want, rebaseArgument("/root", arg), arg)
	}
}
