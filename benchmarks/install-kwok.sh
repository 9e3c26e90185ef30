#!/bin/sh
# Builds kwok, which simulates nodes, and gathers its stages for quick nodes and pods in one file.
set -eu

module=sigs.k8s.io/kwok version=v0.8.0
home=$(cd "$(dirname "$0")/.." && pwd)/.tools/kwok
GOFLAGS='-trimpath -buildvcs=false' GOBIN=$home go install -ldflags='-s -w' "$module/cmd/kwok@$version"
cd "$(go env GOMODCACHE)/$module@$version/kustomize/stage"
for stage in node/fast/node-*.yaml node/heartbeat-with-lease/node-*.yaml pod/fast/pod-*.yaml; do
	echo ---
	cat "$stage"
done >"$home/stages.yaml"
