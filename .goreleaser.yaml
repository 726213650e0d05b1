# The binaries and their checksums. make release runs this through .ci/release.sh, which adds the
# image and the chart. Only .github/workflows/release.yml signs and publishes.
version: 2
project_name: dialfence

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

builds:
  - &build
    id: dialfence
    binary: dialfence
    main: ./cmd/dialfence
    env: [CGO_ENABLED=0]
    ldflags: ["-s -X main.releaseVersion=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
  - <<: *build
    id: dialfence-vet
    binary: dialfence-vet
    dir: cmd/dialfence-vet
    main: .

archives:
  # No version in the name, so that releases/latest/download/NAME stays valid.
  - name_template: "dialfence_{{ .Os }}_{{ .Arch }}"
    builds_info: &info {owner: root, group: root, mtime: "{{ .CommitDate }}"}
    files:
      - {src: LICENSE, info: *info}

checksum:
  name_template: checksums.txt

release:
  disable: true
