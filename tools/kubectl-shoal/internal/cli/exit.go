package cli

import "strconv"

// Exit is an exit code. A command returns it as its error once it has said all that there is to say.
type Exit int

// The exit codes.
const (
	Success Exit = 0
	// Failure is the code of any other error.
	Failure Exit = 1
	// NeedsAttention means that something is degraded, or would be refused.
	NeedsAttention Exit = 2
	// UnderWay means that nothing is wrong, and that work remains.
	UnderWay    Exit = 3
	Interrupted Exit = 130
)

func (e Exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }
