#!/bin/bash
# Installs Paddock's dependencies from the distribution, builds it, and installs it under PREFIX.
# Without root it installs no package, and Paddock goes under ~/.local.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=packaging/packages.sh
. packaging/packages.sh

usage='usage: [sudo] [PREFIX=DIR] ./install.sh [--agent] [--demo] [--vm] | --uninstall'
prefix=${PREFIX:-/usr/local}
apparmor=/etc/apparmor.d/paddock
kernel_dir=/var/lib/paddock-vm state_dir=/var/lib/paddock
if ((EUID != 0)); then
	prefix=${PREFIX:-$HOME/.local}
	kernel_dir=${XDG_DATA_HOME:-$HOME/.local/share}/paddock-vm
	state_dir=${XDG_STATE_HOME:-$HOME/.local/state}/paddock
fi

fail() {
	echo "install.sh: $*" >&2
	exit 1
}

wants() { [[ " ${options[*]} " == *" $1 "* ]]; }

# Without root, the step is left out. The build and `require` then name what is missing.
as_root() { ((EUID != 0)) || "$@"; }

# require PROGRAM PACKAGE...
require() { command -v "$1" >/dev/null || fail "$1 is missing; install these packages: ${*:2}"; }

options=("$@")
for option; do
	case $option in
	--agent | --demo | --vm) ;;
	--uninstall) (($# == 1)) || fail "$usage" ;;
	-h | --help) echo "$usage" && exit ;;
	*) fail "unknown option $option; $usage" ;;
	esac
done
((EUID == 0)) || mkdir -p "$prefix" 2>/dev/null || :
[[ $EUID == 0 || -w $prefix ]] || fail "cannot write to $prefix; run this with sudo, or leave PREFIX out"

if wants --uninstall; then
	if ((EUID == 0)) && cmp -s "$prefix/share/paddock/apparmor/paddock" "$apparmor"; then
		apparmor_parser -R "$apparmor" || :
		rm "$apparmor"
	fi
	make -s uninstall PREFIX="$prefix"
	# The guests' kernel may be that of a Paddock under another prefix.
	! grep -qsxF "$prefix" "$kernel_dir/prefix" || rm -rf "$kernel_dir"
	echo "Paddock is removed from $prefix. The records of its runs are kept, in $state_dir."
	exit
fi

as_root install_packages "${build_packages[@]}"
as_owner make -s -j"$(nproc)"
make -s install PREFIX="$prefix"
if ((EUID == 0)) && grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns && [[ ! -e $apparmor ]]; then
	install -m 644 "$prefix/share/paddock/apparmor/paddock" "$apparmor"
	apparmor_parser -r "$apparmor"
fi
echo "Installed $prefix/bin/paddock."
[[ $EUID == 0 || :$PATH: == *:$prefix/bin:* ]] || echo "Add $prefix/bin to your PATH."
((EUID == 0)) || "$prefix/bin/paddock" mode >/dev/null || echo 'No run can start until that is mended.'

if wants --agent || wants --demo; then
	as_root install_agent_packages
	command -v xwd >/dev/null || as_root install_packages "$xwd_package"
	require node "$node_package"
	require npm "$npm_package"
	as_owner make -s agent
	make -s install-agent PREFIX="$prefix"
fi
if wants --vm; then
	as_root install_packages "${vm_packages[@]}"
	require qemu-system-x86_64 "${vm_packages[@]}"
	[[ $package_manager != apt-get ]] || as_root apt_update
	"$prefix/bin/paddock-prepare-kernel" -o "$kernel_dir"
	echo "$prefix" >"$kernel_dir/prefix"
fi
if wants --demo; then
	PADDOCK=$prefix/bin/paddock node "$prefix/share/paddock/agent/demo/run.js"
fi
