// Genzones writes the names of the time zones that Go ships to the file named
// by its argument. It is run by go generate, which sets GOROOT.
package main

import (
	"archive/zip"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: genzones FILE")
	}
	database, err := zip.OpenReader(filepath.Join(os.Getenv("GOROOT"), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		log.Fatal(err)
	}
	var names []string
	for _, file := range database.File {
		if file.Name != "Factory" { // stands for "no zone has been chosen"
			names = append(names, file.Name)
		}
	}
	slices.Sort(names)
	if err := os.WriteFile(os.Args[1], []byte(strings.Join(names, "\n")+"\n"), 0o644); err != nil {
		log.Fatal(err)
	}
}
