#!/bin/sh
# Writes what is made from pkg/apis: the deep copies, the CRDs and the API reference. With --check it only compares.
set -eu
cd "$(dirname "$0")/../.."

made=$(mktemp -d)
trap 'rm -rf "$made"' EXIT
GOFLAGS='-trimpath -buildvcs=false' go -C test/tools build -ldflags='-s -w' -o "$made/bin/" sigs.k8s.io/controller-tools/cmd/controller-gen ./reference
"$made/bin/controller-gen" object crd paths=./pkg/apis/... \
	output:object:dir="$made/tree/pkg/apis/controlplane/v1alpha1" output:crd:dir="$made/crds"
"$made/bin/reference" "$made/crds" "$made/tree/deploy/charts/nacelle-operator/templates/crds" "$made/tree/docs/reference/api.md"

if [ "${1:-}" != --check ]; then
	cp -R "$made/tree/." .
	exit
fi
(cd "$made/tree" && find . -type f) | while read -r file; do
	cmp -s "$made/tree/$file" "$file" || { echo "$file is out of date; run make generate" >&2; exit 1; }
done
