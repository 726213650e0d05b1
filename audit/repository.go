package audit

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// repositoryWords end the name of a repository.
	repositoryWords = newWordSet(`repo repository`)
	// sourceWords mark a repository of something other than images, which the kubelet does not read.
	sourceWords = newWordSet(`chart git helm maven source`)
	// imageWords, before "registry", mark one of container images, unlike a schema registry.
	imageWords = newWordSet(`container docker image`)

	mentionsSourceRepository = regexp.MustCompile(`\b(git|helm|chart|maven|source control) repo(s|sitory|sitories)?\b`)
	mentionsImageRepository  = regexp.MustCompile(`\b(image|oci) repo(sitory)?\b`)
	mentionsOCIReference     = regexp.MustCompile(`\boci (\w+ )?reference\b`)
	mentionsPullingImages    = regexp.MustCompile(`\bpull(ing)? (\w+ ){0,2}images\b|\bimages (are|will be) pulled\b`)
)

// isFetchedRepository tells a repository that the operator reads from an image
// that the kubelet pulls, and from a repository's name at a service such as GitHub.
func isFetchedRepository(n *node) bool {
	summary, object := n.summary(), n.field().parent
	switch {
	case mentionsSourceRepository.MatchString(summary), sourceWords.hasAny(n.words()):
		return true
	case isContainerImage(n):
		return false
	case mentionsDestination.MatchString(summary), mentionsImageRepository.MatchString(summary), givesURLAsExample.MatchString(n.description()):
		return true
	}
	return !object.has("owner") && (sourceWords.has(n.owner().lastWord()) || object.has("branch") || object.has("revision"))
}

// isFetchedImage reports whether the operator itself reads the image at n. Most images are those of its pods.
func isFetchedImage(n *node) bool {
	return !isContainerImage(n) && (mentionsImageRepository.MatchString(n.summary()) || givesURLAsExample.MatchString(n.description()))
}

// isOCIReference reports whether n names an artifact in a registry, and not an object in the cluster.
func isOCIReference(n *node) bool {
	last := n.lastWord()
	return (last == "ref" || last == "reference") && mentionsOCIReference.MatchString(n.summary())
}

// isContainerImage reports whether n is part of the image of a pod that the operator creates.
func isContainerImage(n *node) bool {
	return strings.Contains(n.summary(), "container") || hasPullSettingBeside(n) || n.field().parent.has("tag") && n.owner().lastWord() == "image"
}

// isKubeletRegistry reports whether n is the address of the registry that pods' images come from.
func isKubeletRegistry(n *node) bool {
	words := n.words()
	i := slices.Index(words, "registry")
	if i < 0 {
		return false
	}
	isOfImages := i == 0 || imageWords.has(words[i-1])
	return isOfImages && hasPullSettingBeside(n) || mentionsPullingImages.MatchString(n.summary())
}

func hasPullSettingBeside(n *node) bool {
	return slices.ContainsFunc([]string{"pullPolicy", "imagePullPolicy", "imagePullSecrets"}, func(name string) bool { return n.field().parent.has(name) })
}
