version: "2"
run:
  build-tags: [lab, long, conformance, release, bench]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, misspell, nilerr, revive, unconvert]
  disable: [govet] # `make lint` runs it, from Go's own cache
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^(os\.Exit|signal\.Notify.*)$
          msg: exits and signals belong to the command layer
    depguard:
      rules:
        kubernetes:
          files: ["**/pkg/**", "!**/pkg/internal/apiserver/**", "!**/pkg/internal/controllers/**", "!**/pkg/internal/agent/**", "!**/pkg/internal/podnet/**"]
          deny:
            - {pkg: k8s.io/kubernetes, desc: keep it behind the packages that wrap it}
        operator:
          files: ["**/pkg/**", "!**/pkg/internal/operator/**", "!**/pkg/internal/chart/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: keep it out of the nacelle binary}
            - {pkg: sigs.k8s.io/cluster-api, desc: keep it out of the nacelle binary}
            - {pkg: github.com/Masterminds/sprig, desc: keep it out of the nacelle binary}
            - {pkg: helm.sh/helm, desc: keep it out of the nacelle binary}
        etcd:
          files: ["**/pkg/**", "!**/pkg/internal/etcd/**"]
          deny:
            - {pkg: go.etcd.io/etcd/server, desc: keep it behind the etcd package}
  exclusions:
    rules:
      - {path-except: ^pkg/internal/, linters: [forbidigo]}
      # Deferred closes of what was only read, or of a connection that is done with.
      - {source: "^\\s*(defer|go) .*\\.Close\\(\\)$", linters: [errcheck]}
      # An error is read by a person: its second line is a sentence that says what to do.
      - {text: "ST1005|error-strings", linters: [staticcheck, revive]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
