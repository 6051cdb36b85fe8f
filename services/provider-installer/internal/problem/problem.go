// Package problem gives an error the reason that status shows, and says what ends it.
package problem

import (
	"errors"
	"fmt"
	"time"
)

// Remedy is what ends a problem.
type Remedy int

const (
	// Retry is for what may pass by itself, with no event to tell.
	Retry Remedy = iota
	// Wait is for what is under way.
	Wait
	// Fix is for what the user must change.
	Fix
)

// Error is a problem. Errors that wrap it keep its reason.
type Error struct {
	error
	Reason string
	Remedy Remedy
	// Recheck, if set, is when to look again although nothing has changed in the cluster.
	Recheck time.Duration
}

func (e *Error) Unwrap() error { return e.error }

// Stalled is a problem that the user must fix.
func Stalled(reason, format string, args ...any) *Error {
	return &Error{error: fmt.Errorf(format, args...), Reason: reason, Remedy: Fix}
}

// Waiting is a problem that ends by itself.
func Waiting(reason, format string, args ...any) *Error {
	return &Error{error: fmt.Errorf(format, args...), Reason: reason, Remedy: Wait}
}

// Unwatched marks a problem whose fix no watch would report.
func (e *Error) Unwatched() *Error { return e.After(time.Minute) }

// After sets Recheck.
func (e *Error) After(delay time.Duration) *Error {
	e.Recheck = delay
	return e
}

// Of returns the problem within err. Any other error is one to retry, with the given reason.
func Of(err error, reason string) *Error {
	found := Error{Reason: reason}
	if inner, ok := errors.AsType[*Error](err); ok {
		found = *inner
	}
	found.error = err
	return &found
}
