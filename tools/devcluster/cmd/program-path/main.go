// Command program-path prints the path of each named pinned program, installing it first if need be.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"shoal.dev/shared/testkit/programs"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: program-path NAME...\nnames:", strings.Join(programs.Names(), " "))
		os.Exit(2)
	}
	for _, name := range os.Args[1:] {
		path, err := programs.Path(context.Background(), name)
		if err != nil {
			fmt.Fprintln(os.Stderr, "program-path:", err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
