package terminal

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// The terminal's control sequences.
const (
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	eraseLine       = "\x1b[2K"
	eraseBelow      = "\x1b[J"
	cursorUp        = "\x1b[%dA"
)

// Screen redraws some lines in place. Between frames the terminal is in its usual state, so a kill leaves it usable.
type Screen struct {
	Out   io.Writer
	shown []string
}

// Show replaces the last frame. It cuts the lines to the terminal, as what has wrapped or scrolled can't be redrawn.
func (s *Screen) Show(lines []string, height int) error {
	if room := max(height-1, 2); len(lines) > room {
		lines = append(slices.Clone(lines[:room-1]), fmt.Sprintf("… and %d more lines", len(lines)-room+1))
	}
	if slices.Equal(lines, s.shown) {
		return nil
	}
	return s.write(lines, wrapOff)
}

// Finish replaces the last frame with lines that stay, whole.
func (s *Screen) Finish(lines []string) error { return s.write(lines, eraseBelow) }

func (s *Screen) write(lines []string, start string) error {
	var frame strings.Builder
	frame.WriteString("\r")
	if len(s.shown) > 0 {
		fmt.Fprintf(&frame, cursorUp, len(s.shown))
	}
	frame.WriteString(start)
	for _, line := range lines {
		frame.WriteString(eraseLine + line + "\n")
	}
	s.shown = lines
	_, err := io.WriteString(s.Out, frame.String()+eraseBelow+wrapOn)
	return err
}
