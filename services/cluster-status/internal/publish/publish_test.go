package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnotherOperatorsNameIsUsedOnlyOnRequest(t *testing.T) {
	for _, test := range []struct {
		replace, platform, taken bool
		want                     string
	}{
		{want: "image-registry"},
		{taken: true, want: "shoal-image-registry"},
		{taken: true, replace: true, want: "shoal-image-registry"},
		{platform: true, want: "shoal-image-registry"},
		{platform: true, taken: true, want: "shoal-image-registry"},
		{platform: true, taken: true, replace: true, want: "image-registry"},
	} {
		assert.Equal(t, test.want, Settings{ReplacePlatform: test.replace}.nameFor("image-registry", test.platform, test.taken), "%+v", test)
	}
}
