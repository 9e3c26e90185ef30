#!/bin/sh
# Runs test/tools/minors in the repository's root, with go.mod's settings whichever minor version make was asked for.
set -eu
cd "$(dirname "$0")/../.."

made=$(mktemp -d)
trap 'rm -rf "$made"' EXIT
export GOFLAGS='-trimpath -buildvcs=false'
go -C test/tools build -o "$made/minors" ./minors
"$made/minors" "$@"
