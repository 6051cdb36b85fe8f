package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/fatih/color"
)

// These leave text plain in a pipe, and with NO_COLOR.
var (
	bold  = color.New(color.Bold).SprintFunc()
	faint = color.New(color.Faint).SprintFunc()
	green = color.New(color.FgGreen).SprintFunc()
	red   = color.New(color.FgRed).SprintFunc()
	title = color.New(color.Bold, color.FgMagenta).SprintFunc()
)

type narrator struct {
	out        io.Writer
	readerLeft func()
}

func (n narrator) say(text string) {
	if _, err := fmt.Fprintln(n.out, text); err != nil {
		n.readerLeft()
	}
}

func (n narrator) heading(text string) {
	n.say("\n" + title("── "+text+" "+strings.Repeat("─", 74-len(text))))
}

func (n narrator) prompt(command string) { n.say(faint("$ ") + bold(command)) }

// claim is a statement, and why it is false if it is.
type claim struct {
	text  string
	fault error
}

// confirm tells the claims, up to the first that is false.
func (n narrator) confirm(claims ...claim) error {
	n.say("")
	for _, c := range claims {
		if c.fault != nil {
			n.say(red("check failed: ") + c.text)
			return c.fault
		}
		n.say(green("checked: ") + c.text)
	}
	return nil
}

func (n narrator) diff(name, before, after string) {
	n.say("")
	for line := range strings.Lines(udiff.Unified(name+" (before)", name+" (after)", before, after)) {
		paint := map[byte]func(...any) string{'+': green, '-': red}[line[0]]
		if paint == nil || strings.Contains(line, name+" (") {
			paint = faint
		}
		n.say(paint(strings.TrimSuffix(line, "\n")))
	}
}
