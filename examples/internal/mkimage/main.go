// Command mkimage packs a static Linux binary and CA roots into a container image.
// It needs no container engine and no base image.
//
//	mkimage -name ntn-controller:dev -o image.tar bin/ntn-controller
//
// The archive is an OCI image layout, which docker load can read too. Several binaries, one for
// each architecture, make a multi-architecture image.
package main

import (
	"bytes"
	"crypto/x509"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// caBundles are the places of the system's CA roots, on Debian, Fedora and macOS.
var caBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

func main() {
	name := flag.String("name", "ntn-controller:dev", "the image's `name:tag`")
	roots := flag.String("ca-roots", "", "a PEM `file` of CA roots; the default is this system's")
	output := flag.String("o", "image.tar", "the `file` to write")
	flag.Parse()
	err := errors.New("give a binary; see -help")
	if flag.NArg() > 0 {
		err = run(flag.Args(), *roots, *name, *output)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func run(binaryPaths []string, rootsPath, name, output string) (err error) {
	img := image{name: name, program: filepath.Base(binaryPaths[0]), binaries: map[string][]byte{}}
	for _, path := range binaryPaths {
		binary, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		architecture, err := staticArchitecture(binary)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if img.binaries[architecture] != nil {
			return fmt.Errorf("%s is a second binary for %s", path, architecture)
		}
		img.binaries[architecture] = binary
	}
	if img.roots, err = readRoots(rootsPath); err != nil {
		return err
	}
	archive, err := img.archive()
	if err != nil {
		return err
	}
	return os.WriteFile(output, archive, 0o644)
}

// staticArchitecture returns the GOARCH of a binary that can run in an image with no libraries.
func staticArchitecture(binary []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("not a static Linux binary; build it with CGO_ENABLED=0 GOOS=linux")
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", err
	}
	for _, setting := range info.Settings {
		if setting.Key == "GOARCH" {
			return setting.Value, nil
		}
	}
	return "", errors.New("its build information has no GOARCH")
}

func readRoots(path string) ([]byte, error) {
	if path == "" {
		i := slices.IndexFunc(caBundles, func(bundle string) bool { _, err := os.Stat(bundle); return err == nil })
		if i < 0 {
			return nil, errors.New("found no CA roots on this system; give -ca-roots")
		}
		path = caBundles[i]
	}
	roots, err := os.ReadFile(path)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(roots) {
		err = fmt.Errorf("%s has no PEM certificate", path)
	}
	return roots, err
}
