package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

const usage = `Usage:
  shoal-agent copy DEST
  shoal-agent run --host-root=DIR --report=FILE [--bundle=DIR] [--payload-root=DIR]
  shoal-agent guard --host-root=DIR

run carries out the order in $` + job.OrderVariable + `. guard is what systemd runs on the node meanwhile.`

// Main runs the command line, and returns its exit code. program is the agent's own binary.
func Main(program string, args []string) int {
	output := newLog(os.Stdout)
	defer output.flush()
	slog.SetDefault(slog.New(slog.NewTextHandler(output, nil)))

	agent := Agent{Program: program, Output: output}
	flags := flag.NewFlagSet("shoal-agent", flag.ContinueOnError)
	flags.Usage = func() { fmt.Fprintln(os.Stderr, usage) }
	flags.StringVar(&agent.HostRoot, "host-root", "", "")
	flags.StringVar(&agent.PayloadRoot, "payload-root", "", "")
	flags.StringVar(&agent.Bundle, "bundle", "", "")
	report := flags.String("report", "", "")
	if len(args) == 0 {
		args = []string{"help"}
	}
	err := flags.Parse(args[1:])
	switch command := args[0]; {
	case err != nil:
		return 2
	case command == "copy" && flags.NArg() == 1:
		err = copyProgram(program, flags.Arg(0))
	case command == "run" && flags.NArg() == 0 && agent.HostRoot != "" && *report != "":
		err = agent.runOrder(*report)
	case command == "guard" && flags.NArg() == 0 && agent.HostRoot != "":
		err = watch(agent.HostRoot)
	default:
		flags.Usage()
		return 2
	}
	if err != nil {
		slog.Error(err.Error())
		return 1
	}
	return 0
}

func copyProgram(program, destination string) error {
	source, err := os.Open(program)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}

func (a Agent) runOrder(reportFile string) error {
	// A log that nobody reads any more must not end the agent.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	a.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, job.OrderVariable+"=") })

	var order job.Order
	var report job.Report
	if err := json.Unmarshal([]byte(os.Getenv(job.OrderVariable)), &order); err != nil {
		report = verdict.Report(verdict.Failed("InvalidOrder", "$%s: %w", job.OrderVariable, err))
	} else {
		slog.Info("Starting", "action", order.Action, "rollout", order.Rollout, "revision", order.Revision)
		report = a.Run(ctx, order)
	}
	slog.Info("Finished", "result", report.Result, "reason", report.Reason, "message", report.Message)

	// The kubelet keeps 4,096 bytes, which escaped markup could exceed.
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := cmp.Or(encoder.Encode(report), os.WriteFile(reportFile, []byte(text.String()), 0o644)); err != nil {
		return err
	}
	if report.Result != job.Done {
		return errors.New(report.Reason)
	}
	return nil
}

func watch(hostRoot string) error {
	root, err := host.Open(hostRoot)
	if err != nil {
		return err
	}
	defer root.Close()
	return guard.Watch(context.Background(), root.Home())
}
