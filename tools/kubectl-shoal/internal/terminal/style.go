// Package terminal draws text for people: colours, trees, bars, and a view that redraws in place.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Style colours text, or leaves it plain. The zero value is plain.
type Style struct{ Colour bool }

// StyleFor colours a terminal, unless NO_COLOR is set.
func StyleFor(out io.Writer) Style {
	width, _ := Size(out)
	return Style{Colour: width > 0 && os.Getenv("NO_COLOR") == ""}
}

// Size is zero for anything but a terminal that can move its cursor.
func Size(out io.Writer) (width, height int) {
	if file, isFile := out.(*os.File); isFile && os.Getenv("TERM") != "dumb" {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

func (s Style) Bold(text string) string   { return s.paint("1", text) }
func (s Style) Faint(text string) string  { return s.paint("2", text) }
func (s Style) Red(text string) string    { return s.paint("31", text) }
func (s Style) Green(text string) string  { return s.paint("32", text) }
func (s Style) Yellow(text string) string { return s.paint("33", text) }
func (s Style) Cyan(text string) string   { return s.paint("36", text) }

func (s Style) paint(code, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Printable keeps text from the cluster, such as a payload's output, from sending commands to the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// OneLine is Printable for text that must not break a line.
func OneLine(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

// Count writes a number with its noun, such as "1 node" and "2 nodes".
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return strconv.Itoa(number) + " " + noun
}
