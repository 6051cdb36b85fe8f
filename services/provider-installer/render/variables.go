package render

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drone/envsubst/v2"
	"github.com/drone/envsubst/v2/parse"

	"shoal.dev/services/provider-installer/release"
)

const (
	// maxExpressionLines is how far one ${…} may reach.
	maxExpressionLines = 50
	// maxDollarsInLine bounds the library's work, which is quadratic and recursive.
	maxDollarsInLine = 1000
)

var spacedVariable = regexp.MustCompile(`\$\{\s*(\w+)\s*\}`)

// variables fills in text, and notes which required names it lacks.
type variables struct {
	values map[string]string
	// required tells for each name seen whether its first use had no default.
	required map[string]bool
}

// substitute hands the library only the few lines with a dollar sign, which is faster and gives errors a line.
func (v *variables) substitute(text string) (string, error) {
	var filled strings.Builder
	filled.Grow(len(text))
	number, open, openLines := 0, "", 0
	for line := range strings.Lines(text) {
		number++
		if open == "" && !strings.Contains(line, "$") {
			filled.WriteString(line)
			continue
		}
		open, openLines = open+spacedVariable.ReplaceAllString(line, "$${$1}"), openLines+1
		if strings.Count(open, "$") > maxDollarsInLine {
			return "", fmt.Errorf("line %d has over %d dollar signs", number, maxDollarsInLine)
		}
		tree, err := parse.Parse(open)
		if err != nil && openLines < maxExpressionLines {
			continue
		} else if err != nil {
			break
		}
		v.note(tree.Root)
		result, err := v.evaluate(open)
		if err != nil {
			return "", fmt.Errorf("line %d: %w", number, err)
		}
		filled.WriteString(result)
		open, openLines = "", 0
		if filled.Len() > release.MaxBytes {
			return "", fmt.Errorf("with its variables, it is %w", release.ErrTooLarge)
		}
	}
	if open != "" {
		return "", fmt.Errorf("line %d has a malformed ${…}; write $$ for a plain dollar sign", number-openLines+1)
	}
	return filled.String(), nil
}

func (v *variables) evaluate(expression string) (result string, err error) {
	defer func() {
		if recover() != nil { // The library slices by the positions that it is given.
			err = errors.New("a substring of a variable is out of range")
		}
	}()
	size := 0
	result, err = envsubst.Eval(expression, func(name string) string {
		if size += len(v.values[name]); size > release.MaxBytes {
			return ""
		}
		return v.values[name]
	})
	if size > release.MaxBytes {
		return "", release.ErrTooLarge
	}
	return result, err
}

func (v *variables) note(node parse.Node) {
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			v.note(child)
		}
	case *parse.FuncNode:
		if _, seen := v.required[node.Param]; !seen {
			v.required[node.Param] = !slices.ContainsFunc(node.Args, func(argument parse.Node) bool {
				text, isText := argument.(*parse.TextNode)
				return !isText || text.Value != ""
			})
		}
	}
}

func (v *variables) missing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.required)), func(name string) bool {
		_, set := v.values[name]
		return set || !v.required[name]
	})
}

// Redact replaces each variable's value in a message by its name. Values too short or too plain to be a secret stay.
func Redact(message string, variables map[string]string) string {
	const shortest = 4
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		if len(value) < shortest || value == "true" || value == "false" {
			continue
		}
		quoted := fmt.Sprintf("%q", value)
		inJSON, _ := json.Marshal(value) // The API server quotes a refused structure that way.
		forms := append(strings.Split(value, "\n"), quoted[1:len(quoted)-1], string(inJSON[1:len(inJSON)-1]), base64.StdEncoding.EncodeToString([]byte(value)))
		for _, form := range forms {
			if form = strings.TrimSpace(form); len(form) >= shortest {
				names[form] = "${" + name + "}"
			}
		}
	}
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, form, names[form])
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
