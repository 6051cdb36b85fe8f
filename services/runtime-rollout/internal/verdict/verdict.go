// Package verdict marks an error of the node agent with the result and reason that it reports.
package verdict

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"shoal.dev/services/runtime-rollout/internal/job"
)

const maxMessage = 1000

type marked struct {
	error
	result job.Result
	reason string
}

func (m marked) Unwrap() error { return m.error }

// Unfit is a fault of the node. The rollout skips the node.
func Unfit(reason, format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), job.Unfit, reason}
}

// Failed is a fault of the payload or the spec. It counts towards the rollout's halt.
func Failed(reason, format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), job.Undone, reason}
}

// Busy means that live sandboxes are in the way.
func Busy(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), job.Busy, "SandboxesRunning"}
}

// Broken means that the node could not be put back as it was.
func Broken(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), job.Broken, "RestoreFailed"}
}

// Report words an order's outcome. The outermost mark wins, and an error with none is a failure.
func Report(err error) job.Report {
	if err == nil {
		return job.Report{Result: job.Done}
	}
	report := job.Report{Result: job.Undone, Reason: "NodeError", Message: err.Error()}
	if mark, found := errors.AsType[marked](err); found {
		report.Result, report.Reason = mark.result, mark.reason
	} else if errors.Is(err, syscall.ENOSPC) {
		report.Reason = "NoSpace"
	}
	report.Message = strings.ToValidUTF8(report.Message[:min(len(report.Message), maxMessage)], "")
	return report
}
