#!/bin/bash
# Installs Paddock's dependencies from the distribution, builds it, and installs it under PREFIX.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=packaging/packages.sh
. packaging/packages.sh

usage='usage: sudo [PREFIX=/usr/local] ./install.sh [--agent | --demo | --uninstall]'
prefix=${PREFIX:-/usr/local}
apparmor=/etc/apparmor.d/paddock

fail() {
	echo "install.sh: $*" >&2
	exit 1
}

(($# < 2)) || fail "$usage"
case ${1-} in
'' | --agent | --demo | --uninstall) ;;
-h | --help) echo "$usage" && exit ;;
*) fail "unknown option $1; $usage" ;;
esac
((EUID == 0)) || fail 'this needs root; run it with sudo'

if [[ ${1-} == --uninstall ]]; then
	if cmp -s "$prefix/share/paddock/apparmor/paddock" "$apparmor"; then
		apparmor_parser -R "$apparmor" || :
		rm "$apparmor"
	fi
	make -s uninstall PREFIX="$prefix"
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

if [[ ${1-} == --agent || ${1-} == --demo ]]; then
	install_agent_packages
	command -v xwd >/dev/null || install_packages "$xwd_package"
	as_owner make -s agent
	make -s install-agent PREFIX="$prefix"
fi
if [[ ${1-} == --demo ]]; then
	PADDOCK=$prefix/bin/paddock node "$prefix/share/paddock/agent/demo/run.js"
fi
