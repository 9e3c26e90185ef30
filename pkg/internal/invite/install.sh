# Makes this machine a Nacelle worker. ca.crt and token lie beside this script.
set -eu
endpoint=$1 info_url=$2 binary_url=$3 ca_hash=$4 mirror=$5
here=$(dirname "$0")
umask 022

fail() {
  echo "nacelle: $1" >&2
  exit 1
}
has() { command -v "$1" >/dev/null; }
install_packages() {
  [ $# -gt 0 ] || return 0
  has apt-get || fail "install these first, as only Debian and Ubuntu get them automatically: $*"
  export DEBIAN_FRONTEND=noninteractive
  apt-get -o DPkg::Lock::Timeout=300 update
  apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@"
}
# The token goes through standard input, since anyone can read a command line.
fetch() {
  printf 'Authorization: Bearer %s\n' "$(cat "$here/token")" |
    curl --fail --silent --show-error --globoff --connect-timeout 10 --retry 5 --retry-connrefused \
      --cacert "$here/ca.crt" --header @- --output "$2" "$1" ||
    fail "could not fetch $1; check that it is reachable, and that the token hasn't expired"
}
info_field() { sed -n 's/.*"'"$1"'":"\([^"]*\)".*/\1/p' "$here/info.json"; }

has curl || install_packages curl
fetch "$info_url" "$here/info.json"
case $(uname -m) in
  x86_64) platform=linux/amd64 ;;
  aarch64) platform=linux/arm64 ;;
  *) platform=linux/$(uname -m) ;;
esac
[ "$platform" = "$(info_field platform)" ] ||
  fail "the control plane's binary is for $(info_field platform), and this machine is $platform; build nacelle for it and use the line from 'nacelle token create'"

set --
has containerd || set -- "$@" containerd
has runc || set -- "$@" runc
has iptables || set -- "$@" iptables
has modprobe || set -- "$@" kmod
[ -x /opt/cni/bin/bridge ] || [ -x /usr/lib/cni/bridge ] || set -- "$@" containernetworking-plugins
install_packages "$@"
# Debian's containerd looks in /usr/lib/cni, and Ubuntu's in /opt/cni/bin.
if [ ! -e /opt/cni/bin/bridge ]; then
  mkdir -p /opt/cni/bin
  ln -sf /usr/lib/cni/* /opt/cni/bin/
fi
if [ -n "$mirror" ]; then
  containerd config dump | sed -E "s#(sandbox(_image)? = [\"'])[^\"']*/(pause:)#\\1$mirror/\\3#" >"$here/containerd.toml"
  install -D -m 644 "$here/containerd.toml" /etc/containerd/config.toml
  systemctl restart containerd
fi
systemctl start containerd

download=$(mktemp -d /var/tmp/nacelle.XXXXXX)
trap 'rm -rf "$download" "$here/token"' EXIT
fetch "$binary_url" "$download/nacelle"
echo "$(info_field sha256)  $download/nacelle" | sha256sum --check --status ||
  fail "the downloaded binary's SHA-256 is not what the server announced"
chmod 755 "$download/nacelle"
"$download/nacelle" join "$endpoint" --token-file "$here/token" --ca-hash "$ca_hash"
