version: 2
project_name: rmemdiag

before:
  hooks:
    - go run ./cmd/rmemdiag man .cache/release
    - go run ./cmd/rmemfix man .cache/release

builds:
  - &program
    id: rmemdiag
    binary: rmemdiag
    main: ./cmd/rmemdiag
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: rmemfix
    binary: rmemfix
    main: ./cmd/rmemfix

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - docs/*
      - deploy/*
      - { src: .cache/release/completions/*, dst: completions }
      - { src: .cache/release/man/*, dst: man }

nfpms:
  - formats: [deb, rpm]
    description: Explains why a Redis or Valkey server's memory is full, and which fix works
    maintainer: The rmemdiag project
    section: database
    contents:
      - { src: .cache/release/man/*.1, dst: /usr/share/man/man1/ }
      - { src: .cache/release/completions/rmemdiag.bash, dst: /usr/share/bash-completion/completions/rmemdiag }
      - { src: .cache/release/completions/rmemdiag.zsh, dst: /usr/share/zsh/vendor-completions/_rmemdiag, packager: deb }
      - { src: .cache/release/completions/rmemdiag.zsh, dst: /usr/share/zsh/site-functions/_rmemdiag, packager: rpm }
      - { src: .cache/release/completions/rmemdiag.fish, dst: /usr/share/fish/vendor_completions.d/rmemdiag.fish }
      - { src: .cache/release/completions/rmemfix.bash, dst: /usr/share/bash-completion/completions/rmemfix }
      - { src: .cache/release/completions/rmemfix.zsh, dst: /usr/share/zsh/vendor-completions/_rmemfix, packager: deb }
      - { src: .cache/release/completions/rmemfix.zsh, dst: /usr/share/zsh/site-functions/_rmemfix, packager: rpm }
      - { src: .cache/release/completions/rmemfix.fish, dst: /usr/share/fish/vendor_completions.d/rmemfix.fish }
      - { src: deploy/rmemdiag-watch@.service, dst: /usr/lib/systemd/system/rmemdiag-watch@.service }
      - { src: deploy/alerts.yaml, dst: /usr/share/rmemdiag/alerts.yaml }
      - { src: README.md, dst: /usr/share/doc/rmemdiag/README.md }
      - { src: docs/*, dst: /usr/share/doc/rmemdiag/docs/ }

checksum:
  name_template: checksums.txt

changelog:
  disable: true
