package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/manifest"
)

// The names and paths that inject adds to a pod.
const (
	injectedInitContainer = "dialfence-install"
	injectedBinaryVolume  = "dialfence-bin"
	injectedPolicyVolume  = "dialfence-policy"
	injectedBinaryDir     = "/.dialfence/bin"
	injectedPolicyDir     = "/.dialfence/policy"
	injectedBinary        = injectedBinaryDir + "/dialfence"
	injectedPolicyKey     = "policy.yaml"
)

// podSpecPaths says where each kind of workload, by API group and kind, has its pod's spec.
var podSpecPaths = map[[2]string]string{
	{"", "Pod"}:                   "spec",
	{"", "ReplicationController"}: "spec.template.spec",
	{"apps", "Deployment"}:        "spec.template.spec",
	{"apps", "StatefulSet"}:       "spec.template.spec",
	{"apps", "DaemonSet"}:         "spec.template.spec",
	{"apps", "ReplicaSet"}:        "spec.template.spec",
	{"batch", "Job"}:              "spec.template.spec",
	{"batch", "CronJob"}:          "spec.jobTemplate.spec.template.spec",
}

// A jsonObject is part of a manifest. Typed structs would drop the fields of a newer Kubernetes.
type jsonObject = map[string]any

type injector struct {
	image, configMap, install string
	containers, entrypoint    []string
	audit                     bool
	proxyMode                 *string

	wrapped         []string // the containers' names so far
	entrypointImage string   // of the first container that needed --entrypoint
}

func newInjectCommand() *cobra.Command {
	var in injector
	cmd := &cobra.Command{
		Use:   "inject --image IMAGE --policy-configmap NAME [--container NAME]... [--entrypoint ARG]... [--audit] FILE",
		Short: "Print manifests with each workload's containers run under exec",
		Long: `Print the manifests in FILE with each workload's containers run under dialfence exec.

An init container copies dialfence from IMAGE into the pod. The policy is the key
policy.yaml of a ConfigMap in the workload's namespace, and is reloaded when it
changes. Every scope's grant and the pod's API server are permitted.

Other objects pass through. Injecting again replaces what was injected before.
Without FILE, as for a Helm post-renderer, it reads standard input.`,
		Example: `  dialfence inject --image "$IMAGE" --policy-configmap egress --audit operator.yaml | kubectl apply -f -
  helm template keda kedacore/keda | dialfence inject --image "$IMAGE" --policy-configmap egress --container keda-operator -`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if in.install != "" {
				return installSelf(in.install)
			}
			return in.run(cmd, append(args, "-")[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.image, "image", "", "dialfence's own `image` (required)")
	flags.StringVar(&in.configMap, "policy-configmap", "", "the `name` of the ConfigMap with the policy (required)")
	flags.StringSliceVar(&in.containers, "container", nil, "wrap only the containers or init containers of this `name`; may be repeated; the default is all containers and sidecars")
	flags.StringArrayVar(&in.entrypoint, "entrypoint", nil, "for a container without a command: one `argument` of its image's ENTRYPOINT or, if it has no args either, CMD; may be repeated")
	flags.BoolVar(&in.audit, "audit", false, "refuse nothing, and log what the policy would decide, for learn")
	in.proxyMode = choiceFlag(cmd, "upstream-proxy-mode", "", "exec's `mode` for the proxy in a container's HTTPS_PROXY", "ByAddress", "InsecureSendName", "InsecureResolves")
	flags.StringVar(&in.install, "install", "", "copy this program to `path`, as the init container does")
	cobra.CheckErr(flags.MarkHidden("install"))
	return cmd
}

func (in *injector) run(cmd *cobra.Command, path string) error {
	switch {
	case in.image == "" || in.configMap == "":
		return fmt.Errorf("--image and --policy-configmap are required; see %s --help", cmd.CommandPath())
	case len(validation.IsDNS1123Subdomain(in.configMap)) > 0:
		return fmt.Errorf("--policy-configmap: %q is not the name of a ConfigMap", in.configMap)
	}
	objects, err := readObjects(cmd, path)
	if err != nil {
		return err
	}
	var out bytes.Buffer // nothing is printed after an error, so that nothing unconfined is applied
	for _, object := range objects {
		document, err := in.inject(cmd, object)
		if err != nil {
			return inFile(path, fmt.Errorf("line %d: %s %q: %w", object.Line(""), object.Kind, object.Name, err))
		}
		fmt.Fprintf(&out, "---\n%s", document)
	}
	for _, name := range in.containers {
		if !slices.Contains(in.wrapped, name) {
			return inFile(path, fmt.Errorf("no workload has a container named %q", name))
		}
	}
	if len(in.wrapped) == 0 {
		warn(cmd, "%s has no workload, so nothing is confined", displayName(path))
	}
	_, err = out.WriteTo(cmd.OutOrStdout())
	return err
}

// inject returns an object as YAML, changed if it is a workload.
func (in *injector) inject(cmd *cobra.Command, object manifest.Object) ([]byte, error) {
	var content jsonObject
	err := object.Decode(&content)
	if _, repeated := errors.AsType[*manifest.DuplicateKeysError](err); repeated {
		warn(cmd, "%s %q: %v; as in kubectl, the last one counts", object.Kind, object.Name, err)
	} else if err != nil {
		return nil, err
	}
	group := object.APIVersion[:max(strings.Index(object.APIVersion, "/"), 0)]
	if path, ok := podSpecPaths[[2]string{group, object.Kind}]; ok {
		if err := in.injectPod(objectAt(content, path), path); err != nil {
			return nil, err
		}
	} else if objectAt(content, "spec.template.spec")["containers"] != nil {
		warn(cmd, "%s %q has containers, but is not one of Kubernetes's own workloads, so it is not confined", object.Kind, object.Name)
	}
	return yaml.Marshal(content)
}

func (in *injector) injectPod(pod jsonObject, path string) error {
	containers, err := objectsAt(pod, "containers")
	initContainers, initErr := objectsAt(pod, "initContainers")
	if err := errors.Join(err, initErr); err != nil {
		return err
	}
	if len(containers) == 0 {
		return fmt.Errorf("%s has no containers", path)
	}
	if len(in.containers) > 0 {
		containers = slices.DeleteFunc(append(containers, initContainers...), func(c jsonObject) bool { return !slices.Contains(in.containers, nameOf(c)) })
	} else { // an init container that was wrapped before must not keep --audit
		containers = append(containers, slices.DeleteFunc(initContainers, func(c jsonObject) bool { return c["restartPolicy"] != "Always" && !isWrapped(c) })...)
	}
	if len(containers) == 0 {
		return nil
	}
	if objectAt(pod, "os")["name"] == "windows" {
		return errors.New("exec cannot check connections on Windows")
	}
	for _, container := range containers {
		if err := in.wrap(container); err != nil {
			return fmt.Errorf("container %q: %w", container["name"], err)
		}
	}
	policy := jsonObject{"name": in.configMap, "items": []jsonObject{{"key": injectedPolicyKey, "path": injectedPolicyKey}}}
	return errors.Join(
		putFirst(pod, "initContainers", in.initContainer(pod)),
		putFirst(pod, "volumes",
			jsonObject{"name": injectedBinaryVolume, "emptyDir": jsonObject{}},
			jsonObject{"name": injectedPolicyVolume, "configMap": policy}))
}

func nameOf(container jsonObject) string { return fmt.Sprint(container["name"]) }

func isWrapped(container jsonObject) bool {
	command, _ := container["command"].([]any)
	return len(command) > 0 && command[0] == injectedBinary
}

// wrap puts exec before a container's command. Its args follow as they did.
func (in *injector) wrap(container jsonObject) error {
	command, isList := container["command"].([]any)
	if !isList && container["command"] != nil {
		return errors.New("command is not a list")
	}
	if isWrapped(container) {
		i := slices.Index(command, any("--"))
		if i < 0 {
			return errors.New("its command runs dialfence, but has no -- before the program")
		}
		command = command[i+1:]
	}
	if len(command) == 0 {
		image := fmt.Sprint(container["image"])
		switch {
		case len(in.entrypoint) == 0:
			return fmt.Errorf("it has no command; give the entrypoint of its image %s with --entrypoint, once for each argument", image)
		case in.entrypointImage != "" && in.entrypointImage != image:
			return fmt.Errorf("--entrypoint cannot be that of both %s and %s; inject each with --container", in.entrypointImage, image)
		}
		in.entrypointImage = image
		for _, arg := range in.entrypoint {
			command = append(command, strings.ReplaceAll(arg, "$", "$$")) // or the kubelet would expand $(NAME)
		}
	}

	// exec replaces the container's proxy variables, so it must use that proxy itself.
	wrapper := []any{injectedBinary, "exec", "--policy=" + injectedPolicyDir + "/" + injectedPolicyKey,
		"--reload", "--all-scopes", "--api-server", "--upstream-proxy-from-environment", "--upstream-proxy-mode=" + *in.proxyMode}
	if in.audit {
		wrapper = append(wrapper, "--audit")
	}
	container["command"] = slices.Concat(wrapper, []any{"--"}, command)
	in.wrapped = append(in.wrapped, nameOf(container))
	return putFirst(container, "volumeMounts",
		jsonObject{"name": injectedBinaryVolume, "mountPath": injectedBinaryDir, "readOnly": true},
		jsonObject{"name": injectedPolicyVolume, "mountPath": injectedPolicyDir, "readOnly": true})
}

// initContainer passes Pod Security's "restricted" level, and keeps a Guaranteed pod so.
func (in *injector) initContainer(pod jsonObject) jsonObject {
	security := jsonObject{
		"runAsNonRoot": true, "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
		"capabilities": jsonObject{"drop": []string{"ALL"}}, "seccompProfile": jsonObject{"type": "RuntimeDefault"},
	}
	if objectAt(pod, "securityContext")["runAsUser"] == int64(0) { // otherwise the user is left to the pod, the image or OpenShift
		security["runAsUser"] = 65532
	}
	resources := jsonObject{"cpu": "100m", "memory": "64Mi"}
	return jsonObject{
		"name": injectedInitContainer, "image": in.image,
		"command":         []string{"/dialfence", "inject", "--install=" + injectedBinary},
		"volumeMounts":    []jsonObject{{"name": injectedBinaryVolume, "mountPath": injectedBinaryDir}},
		"resources":       jsonObject{"requests": resources, "limits": resources},
		"securityContext": security,
	}
}

// objectAt returns the object at a path such as "spec.template", or nil.
func objectAt(object jsonObject, path string) jsonObject {
	for key := range strings.SplitSeq(path, ".") {
		object, _ = object[key].(jsonObject)
	}
	return object
}

// objectsAt returns the list of objects under a key, which may be missing.
func objectsAt(object jsonObject, key string) (objects []jsonObject, err error) {
	items, ok := object[key].([]any)
	for _, item := range items {
		if item, isObject := item.(jsonObject); isObject {
			objects = append(objects, item)
		}
	}
	if !ok && object[key] != nil || len(objects) < len(items) {
		return nil, fmt.Errorf("%s is not a list of objects", key)
	}
	return objects, nil
}

// putFirst puts items at the start of the list under a key, and removes the others of their names.
func putFirst(object jsonObject, key string, items ...jsonObject) error {
	others, err := objectsAt(object, key)
	object[key] = slices.Concat(items, slices.DeleteFunc(others, func(other jsonObject) bool {
		return slices.ContainsFunc(items, func(item jsonObject) bool { return other["name"] == item["name"] })
	}))
	return err
}

// installSelf copies this program, for an image that has no cp. It replaces the copy of an earlier start of the pod.
func installSelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.CreateTemp(filepath.Dir(path), "")
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(0o555), target.Close()); err != nil {
		return errors.Join(err, os.Remove(target.Name()))
	}
	return os.Rename(target.Name(), path)
}
