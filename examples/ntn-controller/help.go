package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
)

// printHelp lists only the command's own flags.
func printHelp(w io.Writer, cmd command) {
	flags := newFlagSet()
	fmt.Fprintln(w, "Usage:")
	if cmd.name == "" {
		new(settings).bind(flags)
		for _, c := range commands {
			printSynopsis(w, c)
		}
	} else {
		cmd.bind(flags)
		printSynopsis(w, cmd)
		fmt.Fprintln(w, "\nIt also accepts all flags of the controller, and reads the policies from them.\nSee ntn-controller --help.\n\nExamples:")
		for _, example := range cmd.examples {
			fmt.Fprintln(w, "  ntn-controller", cmd.name, example)
		}
	}
	fmt.Fprintln(w, "\nFlags:")
	flags.SetOutput(w)
	flags.PrintDefaults()
}

func printSynopsis(w io.Writer, c command) {
	fmt.Fprintf(w, "  %-38s %s\n", "ntn-controller "+c.name+" "+c.operand, c.summary)
}

// version describes the build with what the go command recorded in it.
func version() string {
	text := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		text = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				text += " commit " + setting.Value
			}
		}
	}
	return fmt.Sprintf("%s %s %s/%s", text, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
