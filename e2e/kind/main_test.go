//go:build kind

// Package kind_test runs Shoal's images and charts on real kubelets, containerd and systemd. `make e2e` runs it.
package kind_test

import (
	"fmt"
	"os"
	"testing"

	"shoal.dev/e2e/kindcluster"
)

var cluster *kindcluster.Cluster

func TestMain(m *testing.M) {
	err := kindcluster.Run(func(created *kindcluster.Cluster) error {
		cluster = created
		m.Run()
		return nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
