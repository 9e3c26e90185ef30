version: "2"
run:
  build-tags: [lab, long, conformance, release, bench, machines]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, lll, misspell, nilerr, revive, unconvert]
  disable: [govet] # `make lint` runs it, from Go's own cache
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 139
      tab-width: 4
    misspell:
      ignore-rules: [creater] # a field of upstream's
    forbidigo:
      forbid:
        - pattern: ^(os\.Exit|signal\.Notify.*)$
          msg: exits and signals belong to the command layer
    depguard:
      rules:
        # The five groups under pkg/internal; docs/concepts/architecture.md explains them.
        base:
          files: ["**/pkg/internal/base/**"]
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/shared, desc: base imports only base}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/controlplane, desc: base imports only base}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/node, desc: base imports only base}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/operator, desc: base imports only base}
        shared:
          files: ["**/pkg/internal/shared/**"]
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/controlplane, desc: shared imports only shared and base}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/node, desc: shared imports only shared and base}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/operator, desc: shared imports only shared and base}
        controlplane:
          files: ["**/pkg/internal/controlplane/**"]
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/node, desc: move what two programs need to shared}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/operator, desc: move what two programs need to shared}
        node:
          files: ["**/pkg/internal/node/**"]
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/controlplane, desc: move what two programs need to shared}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/operator, desc: move what two programs need to shared}
        operator:
          files: ["**/pkg/internal/operator/**"]
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/controlplane, desc: move what two programs need to shared}
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/node, desc: move what two programs need to shared}
        cli:
          files: ["**/pkg/cli/*.go", "**/pkg/cli/internal/**"]
          list-mode: lax
          allow:
            - github.com/nacelle-k8s/nacelle/pkg/internal/operator/adopt
            - github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet
            - github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/operator, desc: keep the operator out of the nacelle binary}
        linked-by-cli:
          files: ["**/pkg/internal/operator/adopt/**", "**/pkg/internal/operator/fleet/**", "**/pkg/internal/operator/remote/**"]
          list-mode: lax
          allow:
            - github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet
            - github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote
          deny:
            - {pkg: github.com/nacelle-k8s/nacelle/pkg/internal/operator, desc: keep the operator out of the nacelle binary}
            - {pkg: sigs.k8s.io/controller-runtime, desc: keep it out of the nacelle binary}
            - {pkg: sigs.k8s.io/cluster-api, desc: keep it out of the nacelle binary}
        # Large dependencies stay in the packages that wrap them.
        kubernetes:
          files:
            - "**/pkg/**"
            - "!**/pkg/internal/controlplane/apiserver/**"
            - "!**/pkg/internal/controlplane/controllers/**"
            - "!**/pkg/internal/controlplane/tuning/**"
            - "!**/pkg/internal/node/agent/**"
            - "!**/pkg/internal/node/host/**"
            - "!**/pkg/internal/node/podnet/**"
          deny:
            - {pkg: k8s.io/kubernetes, desc: keep it behind the packages that wrap it}
        operator-libraries:
          files: ["**/pkg/**", "!**/pkg/internal/operator/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: keep it out of the nacelle binary}
            - {pkg: sigs.k8s.io/cluster-api, desc: keep it out of the nacelle binary}
            - {pkg: github.com/Masterminds/sprig, desc: keep it out of the nacelle binary}
            - {pkg: helm.sh/helm, desc: keep it out of the nacelle binary}
        etcd:
          files: ["**/pkg/**", "!**/pkg/internal/controlplane/etcd/**", "!**/watchcache/fixture_test.go"]
          deny:
            - {pkg: go.etcd.io/etcd/server, desc: keep it behind the etcd package}
  exclusions:
    rules:
      - {path-except: ^pkg/internal/, linters: [forbidigo]}
      # controller-gen reads each marker from one line.
      - {source: "// \\+kubebuilder:", linters: [lll]}
      # Deferred closes of what was only read, or of a connection that is done with.
      - {source: "^\\s*(defer|go) .*\\.Close\\(\\)$", linters: [errcheck]}
      # An error is read by a person: its second line is a sentence that says what to do.
      - {text: "ST1005|error-strings", linters: [staticcheck, revive]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
