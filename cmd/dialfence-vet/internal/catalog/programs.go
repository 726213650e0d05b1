package catalog

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// proxiedPrograms maps each program that connects, and reads the proxy variables, to those of its
// subcommands that do not connect. git checkout is not among them, since it can fetch LFS objects.
var proxiedPrograms = map[string]string{
	"git": "add branch cat-file check-ref-format clean commit config describe diff for-each-ref init log ls-files ls-tree " +
		"merge-base mv rev-list rev-parse rm show show-ref status symbolic-ref tag update-ref verify-commit verify-tag version",
	"helm": "create env lint version",
	"curl": "", "wget": "", "hg": "", "git-lfs": "",
	"oras": "version", "skopeo": "", "crane": "version", "cosign": "version", "podman": "", "buildah": "",
	"kustomize": "create edit version", "helmfile": "version", "terraform": "fmt version", "tofu": "fmt version",
	"aws": "", "gcloud": "", "gsutil": "", "az": "", "rclone": "", "restic": "",
}

var (
	// directPrograms connect without reading the proxy variables. For docker, its daemon connects.
	directPrograms = strings.Fields("ssh scp sftp rsync nc svn docker psql pg_dump mysql mysqldump redis-cli")
	shells         = strings.Fields("sh bash ash dash zsh")
	// wrappers are the programs and shell keywords that run one of the words after them.
	wrappers = strings.Fields("env timeout nice nohup sudo xargs time exec if then elif else while until do ! {")

	assignment = regexp.MustCompile(`^\w+=`)
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// Unknown stands for the part of a word that is not a constant, or for further words.
const Unknown = "\x00"

// IgnoresProxy reports whether program connects directly even after egressproxy.Attach.
func IgnoresProxy(program string) bool { return slices.Contains(directPrograms, program) }

// NetworkProgram returns the program that a command line runs, if it is one that connects, and ""
// otherwise. A word that is not a constant ends in Unknown.
func NetworkProgram(words []string) string {
	if len(words) == 0 {
		return ""
	}
	program, args := programName(words[0]), words[1:]
	switch {
	case assignment.MatchString(words[0]):
		return NetworkProgram(args)
	case slices.Contains(wrappers, program):
		return wrappedProgram(args)
	case slices.Contains(shells, program):
		return programInShell(program, args)
	case !connects(program), isLocalCommand(program, args):
		return ""
	}
	return program
}

func programName(word string) string { return strings.TrimSuffix(path.Base(word), ".exe") }

func connects(program string) bool {
	_, isProxied := proxiedPrograms[program]
	return isProxied || IgnoresProxy(program)
}

// wrappedProgram skips the arguments of a wrapper, such as the 30 of "timeout 30 git fetch".
func wrappedProgram(args []string) string {
	start := slices.IndexFunc(args, func(word string) bool {
		return connects(programName(word)) || slices.Contains(shells, programName(word))
	})
	if start < 0 {
		return ""
	}
	return NetworkProgram(args[start:])
}

func isLocalCommand(program string, args []string) bool {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "--version" {
		if len(args) > 1 && slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree"}, args[0]) {
			args = args[1:] // an option of git that takes a value
		}
		args = args[1:]
	}
	if len(args) > 1 && program == "git" && args[0] == "remote" {
		return slices.Contains([]string{"get-url", "set-url", "remove", "rm"}, args[1]) ||
			args[1] == "add" && !slices.Contains(args, "-f")
	}
	return len(args) > 0 && (args[0] == "--version" || slices.Contains(strings.Fields(proxiedPrograms[program]), args[0]))
}

// programInShell returns the first program that connects in the script of "sh -c", or the shell
// itself if part of the script could be anything.
func programInShell(shell string, args []string) string {
	flag := slices.IndexFunc(args, scriptFlag.MatchString)
	if flag < 0 || flag == len(args)-1 {
		return ""
	}
	script := args[flag+1]
	isSeparator := func(r rune) bool { return strings.ContainsRune(";|&()`\n", r) }
	for command := range strings.FieldsFuncSeq(script, isSeparator) {
		if program := NetworkProgram(strings.Fields(command)); program != "" {
			return program
		}
	}
	if strings.HasSuffix(script, Unknown) {
		return shell
	}
	return ""
}
