package render

import (
	"strings"
	"testing"

	"github.com/drone/envsubst/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var values = map[string]string{"V": "arn:a/b", "EMPTY": "", "NESTED": "${V}", "LARGE": strings.Repeat("x", 1<<20)}

func fill(text string) (string, []string, error) {
	filler := variables{values: values, required: map[string]bool{}}
	filled, err := filler.substitute(text)
	return filled, filler.missing(), err
}

func TestSubstitute(t *testing.T) {
	for text, want := range map[string]string{
		"${V} ${ V } ${EMPTY}|${NESTED}":                  "arn:a/b arn:a/b |${V}",
		`${X:=d} ${EMPTY:-d} ${X=${V}} ${X:=""} ${X:=:1}`: `d d arn:a/b "" :1`,
		`$$ $${X} $X $(X) \n`:                             `$ ${X} $X $(X) \n`,
		"${#V} ${V^} ${V^^} ${V:4} ${V:0:3}":              "7 Arn:a/b ARN:A/B a/b arn",
		"${V#*:} ${V%/*} ${V//a/o}":                       "a/b arn:a orn:o/b",
		"${V/#arn/x.io/role: arn}|${X/#arn/x.io/y: arn}":  "x.io/role: arn:a/b|",
		"a\n${X:=two\nlines}\nb":                          "a\ntwo\nlines\nb",
	} {
		filled, missing, err := fill(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, filled)
		assert.Empty(t, missing, text)
	}
}

func TestMissingVariablesAreNamedAtOnce(t *testing.T) {
	_, missing, err := fill("${Z}\n${A} ${A:=late}\n${EARLY:=x} ${EARLY}\n${BLANK:=} ${EMPTY} ${OUTER:=${INNER}}")
	require.NoError(t, err)
	assert.Equal(t, []string{"A", "BLANK", "Z"}, missing)
}

func TestSubstituteRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a\n${V-d}\nb":                   "line 2 has a malformed",
		"${}":                            "line 1 has a malformed",
		"a\nb\n${V":                      "line 3 has a malformed",
		"${V:3:-9}":                      "out of range",
		strings.Repeat("$$", 600):        "over 1000 dollar signs",
		strings.Repeat("${LARGE}", 17):   "limit of 16 MiB",
		strings.Repeat("${LARGE}\n", 17): "limit of 16 MiB",
	} {
		_, _, err := fill(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestSubstituteByLineAgreesWithTheLibrary(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "a", "$$", "$V", "${V}", "${X:=", "}", "${V^^}", `\`, "${EMPTY:-${V}}"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		want, wantErr := envsubst.Eval(text, func(name string) string { return values[name] })
		filled, _, err := fill(text)
		if assert.Equal(t, wantErr == nil, err == nil); err == nil {
			assert.Equal(t, want, filled)
		}
	})
}

func TestRedact(t *testing.T) {
	secrets := map[string]string{"KEY": "first line\nsecond \"line\"\n", "PIN": "1234", "LONG": "123456", "ON": "true"}
	assert.Equal(t, `${KEY}, ${KEY}, ${LONG}, ${PIN}, ${PIN}, true`, Redact(`second "line", first line\nsecond \"line\"\n, 123456, 1234, MTIzNA==, true`, secrets))
	assert.Equal(t, `Invalid value: ["${KEY}"]`, Redact(`Invalid value: ["salt\u0026pepper"]`, map[string]string{"KEY": "salt&pepper"}))
}
