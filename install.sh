#!/bin/bash
# Installs Paddock's dependencies from the distribution, builds it, and installs it under PREFIX.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=packaging/packages.sh
. packaging/packages.sh

usage='usage: sudo [PREFIX=/usr/local] ./install.sh [--agent] [--demo] [--vm] | --uninstall'
prefix=${PREFIX:-/usr/local}
apparmor=/etc/apparmor.d/paddock
kernel_dir=/var/lib/paddock-vm

fail() {
	echo "install.sh: $*" >&2
	exit 1
}

wants() { [[ " ${options[*]} " == *" $1 "* ]]; }

options=("$@")
for option; do
	case $option in
	--agent | --demo | --vm) ;;
	--uninstall) (($# == 1)) || fail "$usage" ;;
	-h | --help) echo "$usage" && exit ;;
	*) fail "unknown option $option; $usage" ;;
	esac
done
((EUID == 0)) || fail 'this needs root; run it with sudo'

if wants --uninstall; then
	if cmp -s "$prefix/share/paddock/apparmor/paddock" "$apparmor"; then
		apparmor_parser -R "$apparmor" || :
		rm "$apparmor"
	fi
	make -s uninstall PREFIX="$prefix"
	# The guests' kernel may be that of a Paddock under another prefix.
	! grep -qsxF "$prefix" "$kernel_dir/prefix" || rm -rf "$kernel_dir"
	echo "Paddock is removed from $prefix. The records of its runs are kept."
	exit
fi

install_packages "${build_packages[@]}"
as_owner make -s -j"$(nproc)"
make -s install PREFIX="$prefix"
if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns && [[ ! -e $apparmor ]]; then
	install -m 644 "$prefix/share/paddock/apparmor/paddock" "$apparmor"
	apparmor_parser -r "$apparmor"
fi
echo "Installed $prefix/bin/paddock."

if wants --agent || wants --demo; then
	install_agent_packages
	command -v xwd >/dev/null || install_packages "$xwd_package"
	as_owner make -s agent
	make -s install-agent PREFIX="$prefix"
fi
if wants --vm; then
	install_packages "${vm_packages[@]}"
	[[ $package_manager != apt-get ]] || apt_update
	"$prefix/bin/paddock-prepare-kernel" -o "$kernel_dir"
	echo "$prefix" >"$kernel_dir/prefix"
fi
if wants --demo; then
	PADDOCK=$prefix/bin/paddock node "$prefix/share/paddock/agent/demo/run.js"
fi
