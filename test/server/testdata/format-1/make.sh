#!/bin/sh
# Writes a data directory and a backup with the nacelle in $1, into the current directory.
# Run it once for each new format, in a new folder. Never remake the files of an old one.
# Their keys belong to no real cluster, and their certificates last a minute.
set -eu

nacelle=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export NACELLE_DATA_DIR="$work/data"

"$nacelle" server --listen 127.0.0.1:0 --cert-lifetime 1m --service-cidr 10.77.0.0/16 --snapshot-interval 0 2>"$work/log" &
server=$!
until grep -q '"Ready"' "$work/log"; do
	kill -0 $server
	sleep 0.2
done
"$nacelle" kubectl create secret generic kept --from-literal=key='from the fixture'
"$nacelle" snapshot key >test-only.key
"$nacelle" snapshot save backup.tar.gz.age --replica-host as-in-a-pod-0.peers.test
kill $server
wait $server
tar -C "$NACELLE_DATA_DIR" --owner=0 --group=0 -cf - . | gzip -9n >data.tar.gz
chmod 644 test-only.key backup.tar.gz.age
