package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is not root, and is a number so that the kubelet can check runAsNonRoot.
const user = "65532:65532"

// An image has one layer for each architecture, with a program and the CA roots.
type image struct {
	name     string
	program  string            // the binary's file name
	binaries map[string][]byte // by GOARCH
	roots    []byte
}

// archive returns the image as a tar file. The same input gives the same bytes.
func (img image) archive() ([]byte, error) {
	tag, err := name.NewTag(img.name, name.WithDefaultTag(""))
	if err != nil || tag.TagStr() == "" {
		return nil, fmt.Errorf("the name %q needs a tag, as in ntn-controller:dev", img.name)
	}
	var built v1.Image
	platforms := v1.ImageIndex(empty.Index)
	for _, architecture := range slices.Sorted(maps.Keys(img.binaries)) {
		if built, err = img.build(architecture); err != nil {
			return nil, err
		}
		platform := &v1.Platform{OS: "linux", Architecture: architecture}
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: platform}})
	}
	if len(img.binaries) > 1 {
		files, err := ociLayout(platforms, tag)
		if err != nil {
			return nil, err
		}
		return tarOf(files)
	}
	files, err := ociLayout(built, tag)
	if err != nil {
		return nil, err
	}
	manifest, err := built.Manifest()
	if err != nil {
		return nil, err
	}
	// docker load reads this instead of the OCI index.
	files["manifest.json"], err = json.Marshal(tarball.Manifest{{
		RepoTags: []string{img.name},
		Config:   "blobs/sha256/" + manifest.Config.Digest.Hex,
		Layers:   []string{"blobs/sha256/" + manifest.Layers[0].Digest.Hex},
	}})
	if err != nil {
		return nil, err
	}
	return tarOf(files)
}

func (img image) build(architecture string) (v1.Image, error) {
	files, err := tarOf(map[string][]byte{
		"etc/": nil, "etc/ssl/": nil, "etc/ssl/certs/": nil, "etc/ssl/certs/ca-certificates.crt": img.roots,
		img.program: img.binaries[architecture],
	})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: architecture,
		Config: v1.Config{User: user, Entrypoint: []string{"/" + img.program}},
		RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// ociLayout returns the files of an OCI image layout, by their paths.
func ociLayout(img mutate.Appendable, tag name.Tag) (map[string][]byte, error) {
	dir, err := os.MkdirTemp("", "mkimage")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{
		Annotations: map[string]string{"org.opencontainers.image.ref.name": tag.TagStr(), "io.containerd.image.name": qualified(tag)},
	}})
	if _, err := layout.Write(dir, index); err != nil {
		return nil, err
	}
	files, root := map[string][]byte{}, os.DirFS(dir)
	return files, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = fs.ReadFile(root, path)
		}
		return err
	})
}

// qualified returns the full name, by which containerd looks an image up.
func qualified(tag name.Tag) string {
	return strings.Replace(tag.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
}

// tarOf packs files in the order of their paths, and without times. A path that ends in a slash is a directory.
func tarOf(files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		headerErr := w.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(files[path]))})
		if _, err := w.Write(files[path]); err != nil || headerErr != nil {
			return nil, errors.Join(headerErr, err)
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
