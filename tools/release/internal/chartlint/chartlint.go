// Package chartlint checks a packaged chart with Helm, as a user would install it.
package chartlint

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"shoal.dev/tools/workspace"
)

// maxRelease leaves room below the 1 MiB of the Secret that Helm stores a release in.
const maxRelease = 700 << 10

// Check lints the package, and renders it with each of its services switched on.
func Check(ctx context.Context, helm string, chart workspace.Chart, file string) error {
	args := []string{file, "--namespace=shoal-system"}
	for _, dependency := range chart.Dependencies {
		if dependency.Condition != "" {
			args = append(args, "--set="+dependency.Condition+"=true")
		}
	}
	offline := workspace.Command{Env: []string{"KUBECONFIG=/dev/null"}}
	if _, err := offline.Run(ctx, helm, append([]string{"lint", "--strict", "--quiet"}, args...)...); err != nil {
		return err
	}
	release, err := offline.Run(ctx, helm, append([]string{"install", "shoal", "--dry-run=client", "--output=json"}, args...)...)
	if err != nil {
		return err
	}
	if err := errors.Join(checkSize(release), checkDuplicates(release)); err != nil {
		return fmt.Errorf("chart %s: %w", chart.Name, err)
	}
	return nil
}

func checkSize(release []byte) error {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(release)
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	if size := base64.StdEncoding.EncodedLen(compressed.Len()); size > maxRelease {
		return fmt.Errorf("its release takes %d KiB, and the limit is %d", size>>10, maxRelease>>10)
	}
	return nil
}

// checkDuplicates finds what two of the umbrella's charts both render, such as a CRD or a namespace.
func checkDuplicates(release []byte) error {
	var rendered struct{ Manifest string }
	if err := json.Unmarshal(release, &rendered); err != nil {
		return err
	}
	type identity struct {
		APIVersion, Kind string
		Metadata         struct{ Namespace, Name string }
	}
	var problems []error
	seen := map[identity]bool{}
	for document := range strings.SplitSeq(rendered.Manifest, "\n---\n") {
		var object identity
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return err
		}
		if object.Kind != "" && seen[object] {
			problems = append(problems, fmt.Errorf("it renders %s %s twice", object.Kind, object.Metadata.Name))
		}
		seen[object] = true
	}
	return errors.Join(problems...)
}
