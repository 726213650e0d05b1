package catalog

import (
	"path"
	"slices"
	"strings"
)

// networkPrograms maps each program that connects to those of its subcommands that do not.
var networkPrograms = map[string]string{
	"git":  "add branch cat-file check-ref-format commit config describe diff init log ls-files ls-tree merge-base rev-list rev-parse show show-ref status symbolic-ref tag verify-commit verify-tag version",
	"helm": "create env lint version",
	"curl": "", "wget": "", "ssh": "", "scp": "", "sftp": "", "rsync": "", "nc": "", "svn": "", "hg": "", "git-lfs": "",
	"oras": "version", "skopeo": "", "crane": "version", "cosign": "version", "docker": "", "podman": "", "buildah": "",
	"kustomize": "create edit version", "helmfile": "version", "terraform": "fmt version", "tofu": "fmt version",
	"aws": "", "gcloud": "", "gsutil": "", "az": "", "rclone": "", "restic": "",
	"psql": "", "pg_dump": "", "mysql": "", "mysqldump": "", "redis-cli": "",
}

// NetworkProgram returns the program that a command line runs, if it is one that connects, and ""
// otherwise. A word that is not a constant is "".
func NetworkProgram(words []string) string {
	if len(words) == 0 {
		return ""
	}
	program := strings.TrimSuffix(path.Base(words[0]), ".exe")
	if slices.Contains([]string{"sh", "bash", "ash", "dash", "zsh"}, program) {
		if n := len(words); n > 2 && words[n-1] == "" && strings.HasPrefix(words[n-2], "-") {
			return program // the script could be anything
		}
		return networkProgramInScript(words[1:])
	}
	local, connects := networkPrograms[program]
	if !connects {
		return ""
	}
	args := words[1:]
	for len(args) > 2 && (args[0] == "-C" || args[0] == "-c") { // git's options before its subcommand
		args = args[2:]
	}
	if len(args) > 0 && (args[0] == "--version" || slices.Contains(strings.Fields(local), args[0])) {
		return ""
	}
	return program
}

func networkProgramInScript(args []string) string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(";|&(`\n", r) }
	for _, arg := range args {
		for command := range strings.FieldsFuncSeq(arg, isSeparator) {
			if program := NetworkProgram(strings.Fields(command)); program != "" {
				return program
			}
		}
	}
	return ""
}
