package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "crypto/sha256" // for package digest
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// user is not root, and is a number so that the kubelet can check runAsNonRoot.
const user = "65532:65532"

// An image has one layer, with a program and the CA roots.
type image struct {
	name          string
	program       string // the binary's file name
	architecture  string
	binary, roots []byte
}

// archive returns the image as a tar file. The same input gives the same bytes.
func (img image) archive() ([]byte, error) {
	colon := strings.LastIndex(img.name, ":")
	if colon <= strings.LastIndex(img.name, "/") || colon == 0 || colon == len(img.name)-1 {
		return nil, fmt.Errorf("the name %q needs a tag, as in ntn-controller:dev", img.name)
	}
	layer, compressed, err := img.layer()
	if err != nil {
		return nil, err
	}

	out := newTarball()
	out.add("blobs/", 0o755, nil)
	out.add("blobs/sha256/", 0o755, nil)
	platform := oci.Platform{OS: "linux", Architecture: img.architecture}
	version := specs.Versioned{SchemaVersion: 2}
	layerBlob := out.addBlob(oci.MediaTypeImageLayerGzip, compressed)
	configBlob := out.addBlob(oci.MediaTypeImageConfig, out.encode(oci.Image{
		Platform: platform,
		Config:   oci.ImageConfig{User: user, Entrypoint: []string{"/" + img.program}},
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
	}))
	manifest := out.addBlob(oci.MediaTypeImageManifest, out.encode(oci.Manifest{
		Versioned: version, MediaType: oci.MediaTypeImageManifest, Config: configBlob, Layers: []oci.Descriptor{layerBlob},
	}))
	manifest.Platform = &platform
	manifest.Annotations = map[string]string{oci.AnnotationRefName: img.name[colon+1:], "io.containerd.image.name": qualified(img.name)}
	out.add(oci.ImageIndexFile, 0o644, out.encode(oci.Index{Versioned: version, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{manifest}}))
	out.add(oci.ImageLayoutFile, 0o644, out.encode(oci.ImageLayout{Version: oci.ImageLayoutVersion}))
	out.add("manifest.json", 0o644, out.encode([]dockerManifest{{blobPath(configBlob), []string{img.name}, []string{blobPath(layerBlob)}}}))
	return out.close()
}

// A dockerManifest is what docker load reads instead of the OCI index.
type dockerManifest struct {
	Config           string
	RepoTags, Layers []string
}

// qualified adds the registry that a name implies, since containerd looks images up by their full names.
func qualified(name string) string {
	first, _, hasSlash := strings.Cut(name, "/")
	switch {
	case !hasSlash:
		return "docker.io/library/" + name
	case first != "localhost" && !strings.ContainsAny(first, ".:"):
		return "docker.io/" + name
	}
	return name
}

func (img image) layer() (plain, compressed []byte, err error) {
	files := newTarball()
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/"} {
		files.add(dir, 0o755, nil)
	}
	files.add("etc/ssl/certs/ca-certificates.crt", 0o644, img.roots)
	files.add(img.program, 0o755, img.binary)
	if plain, err = files.close(); err != nil {
		return nil, nil, err
	}
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, err = w.Write(plain)
	err = errors.Join(err, w.Close())
	return plain, buffer.Bytes(), err
}

// A tarball is a tar file in memory. Its methods keep their errors for close.
type tarball struct {
	buffer bytes.Buffer
	writer *tar.Writer
	err    error
}

func newTarball() *tarball {
	t := &tarball{}
	t.writer = tar.NewWriter(&t.buffer)
	return t
}

// add adds a file, or a directory if the name ends in a slash.
func (t *tarball) add(name string, mode int64, content []byte) {
	headerErr := t.writer.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content)), ModTime: time.Unix(0, 0)})
	_, err := t.writer.Write(content)
	t.err = errors.Join(t.err, headerErr, err)
}

func (t *tarball) addBlob(mediaType string, content []byte) oci.Descriptor {
	blob := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(content), Size: int64(len(content))}
	t.add(blobPath(blob), 0o644, content)
	return blob
}

func (t *tarball) encode(value any) []byte {
	data, err := json.Marshal(value)
	t.err = errors.Join(t.err, err)
	return data
}

func (t *tarball) close() ([]byte, error) {
	err := errors.Join(t.err, t.writer.Close())
	return t.buffer.Bytes(), err
}

func blobPath(blob oci.Descriptor) string {
	return path.Join(oci.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded())
}
