package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A onceReader is standard input, with a note of whether a file argument has used it.
type onceReader struct {
	io.Reader
	used bool
}

// standardInput returns the program's own standard input, for a child process to inherit.
func standardInput(cmd *cobra.Command) io.Reader { return cmd.InOrStdin().(*onceReader).Reader }

// readFile returns the contents of a file, or of standard input for "-".
func readFile(cmd *cobra.Command, path string) ([]byte, error) {
	if path != "-" {
		data, err := configfile.Read(path)
		return data, inFile(path, err)
	}
	stdin, err := openFile(cmd, path)
	if err != nil {
		return nil, err
	}
	data, err := configfile.ReadAll(stdin)
	return data, inFile(path, err)
}

// openFile is for input that may be of any length, and may still be growing.
func openFile(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path != "-" {
		file, err := os.Open(path)
		return file, inFile(path, err)
	}
	stdin := cmd.InOrStdin().(*onceReader)
	if stdin.used {
		return nil, errors.New("standard input (-) can be read only once")
	}
	stdin.used = true
	return io.NopCloser(stdin), nil
}

// readPolicy loads a policy file, which must pass its own tests, and prints its warnings.
func readPolicy(cmd *cobra.Command, path string) (netutil.Policy, error) {
	data, err := readFile(cmd, path)
	if err != nil {
		return netutil.Policy{}, err
	}
	policy, err := policyfile.Parse(data)
	if err != nil {
		return netutil.Policy{}, inFile(path, err)
	}
	for _, warning := range policy.Warnings() {
		warn(cmd, "%s: %s", displayName(path), warning)
	}
	return policy, nil
}

// readObjects returns the Kubernetes objects in a file.
func readObjects(cmd *cobra.Command, path string) ([]manifest.Object, error) {
	data, err := readFile(cmd, path)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Read(bytes.NewReader(data))
	return objects, inFile(path, err)
}

// inFile puts the file's name before err, unless err is nil.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", displayName(path), err)
}

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// atLeastOne requires an argument, and says what is missing.
func atLeastOne(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name %s; see %s --help", what, cmd.CommandPath())
		}
		return nil
	}
}
