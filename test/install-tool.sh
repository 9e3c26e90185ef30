#!/bin/sh
# Puts one pinned tool into .tools/bin: conda-forge's build where micromamba is
# installed, and otherwise one that Go builds, which takes minutes.
set -eu

case ${1:-} in
docker-compose) version=2.40.1 conda=docker-compose module=github.com/docker/compose/v2/cmd built=cmd ;;
golangci-lint) version=2.12.2 conda=golangci-lint module=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
helm) version=4.2.0 conda=kubernetes-helm module=helm.sh/helm/v4/cmd/helm ;;
kubeadm) version=1.34.3 conda=kubernetes-server module= ;; # an older Kubernetes, with all its server and node programs
traefik) version=3.7.1 conda=traefik module= ;; # `go install` can't build it
weed) version=4.18 conda=seaweedfs module= ;; # an S3 server, which `go install` can't build
*)
	echo "usage: $0 docker-compose|golangci-lint|helm|kubeadm|traefik|weed" >&2
	exit 2
	;;
esac

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
home=$tools/$1-$version
if [ ! -x "$home/bin/$1" ]; then
	if command -v micromamba >/dev/null; then
		micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge "$conda=$version"
	elif [ -z "$module" ]; then
		echo "$0: install micromamba, or put $conda $version at $home/bin/$1" >&2
		exit 1
	else
		GOBIN=$home/bin go install "$module@v$version"
		[ -z "${built:-}" ] || mv "$home/bin/$built" "$home/bin/$1"
	fi
fi
mkdir -p "$tools/bin"
ln -sf "../$1-$version/bin/$1" "$tools/bin/$1"
