#!/bin/sh
# Installs the Debian packages that test/lab needs, if any are missing. Starts no service.
# With the argument "machines", it also installs those that test/vm needs.
set -eu

packages="busybox-static conntrack containerd containernetworking-plugins curl docker.io iproute2 iptables kmod
chromium chromium-driver e2fsprogs fonts-inter haproxy nftables procps prometheus runc systemd util-linux"
if [ "${1:-}" = machines ]; then
	packages="$packages apt-utils dnsmasq-base dosfstools fdisk genisoimage mmdebstrap mtools ovmf qemu-system-x86 qemu-utils"
fi

if ! command -v dpkg-query >/dev/null; then
	echo "The lab needs Debian or a derivative, with:" $packages >&2
	exit 1
fi

missing=
for package in $packages; do
	if [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
		missing="$missing $package"
	fi
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ]; then
	echo "Run $0 as root to install:$missing" >&2
	exit 1
fi

# Packages start their services unless this policy forbids it. A machine's own policy stands.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
	trap 'rm -f "$policy"' EXIT
	trap 'exit 1' HUP INT TERM
	printf '#!/bin/sh\nexit 101\n' >"$policy"
	chmod 755 "$policy"
fi

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -qq --no-install-recommends $missing
