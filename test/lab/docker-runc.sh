#!/bin/sh
# Docker 20.10 asks for every capability for a privileged container, and fails if its host lacks
# one. Later versions ask only for those that the host has. This drops the ones that a lab host lacks.
set -eu

previous=
for argument; do
	case $previous in
	--bundle) spec=$argument/config.json ;;
	--process) spec=$argument ;;
	esac
	previous=$argument
done
if [ -n "${spec:-}" ]; then
	sed -E -i 's/"CAP_SYS_(MODULE|RESOURCE|TIME)",//g' "$spec"
fi
exec /usr/sbin/runc "$@"
