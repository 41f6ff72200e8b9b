# shellcheck shell=bash disable=SC2034
# The distribution's packages that Paddock needs, and how to install them. install.sh, tests/run
# and the Makefile all read this file.

package_manager=
for manager in apt-get dnf pacman zypper; do
	if command -v "$manager" >/dev/null; then
		package_manager=$manager
		break
	fi
done

# An RPM distribution finds a library's package by its pkg-config name.
rpm_libraries=('pkgconfig('{libcap,libseccomp,libnl-3.0,libcjson,libuv,libcares,libllhttp,libidn2}')'
	'pkgconfig('{libpsl,libpcre2-8,nettle,libssl,libmagic,zlib,libarchive}')' 'pkgconfig('{xcb,xcb-damage,libturbojpeg}')')
node_package=nodejs npm_package=npm
case $package_manager in
dnf)
	build_packages=(gcc make findutils pkgconf-pkg-config glibc-static "${rpm_libraries[@]}"
		nss-tools python3-jsonschema python3-aiohttp skopeo age)
	agent_packages=(ca-certificates dejavu-sans-fonts xorg-x11-server-Xvfb x11vnc novnc openbox xdotool)
	xwd_package=xwd
	vm_packages=(qemu-system-x86-core cpio kmod xz zstd)
	;;
pacman)
	build_packages=(gcc make pkgconf libcap libseccomp libnl cjson libuv c-ares llhttp libidn2 libpsl
		pcre2 nettle openssl file zlib libarchive libxcb libjpeg-turbo nss python-jsonschema
		python-aiohttp skopeo age)
	# Arch has noVNC, for the console's screen, only in the AUR.
	agent_packages=(ca-certificates ttf-dejavu xorg-server-xvfb x11vnc openbox xdotool)
	xwd_package=xorg-xwd
	vm_packages=(qemu-system-x86 cpio kmod xz zstd)
	;;
zypper)
	build_packages=(gcc make findutils pkgconf-pkg-config glibc-devel-static "${rpm_libraries[@]}"
		mozilla-nss-tools python3-jsonschema python3-aiohttp skopeo age)
	agent_packages=(ca-certificates-mozilla dejavu-fonts xorg-x11-server-Xvfb x11vnc novnc openbox xdotool)
	xwd_package=xwd node_package=nodejs-default npm_package=npm-default
	vm_packages=(qemu-x86 cpio kmod xz zstd)
	;;
*)
	# Debian 12 and Ubuntu 24.04 have llhttp only as sources, in node-llhttp.
	build_packages=(gcc libc6-dev make pkg-config libcap-dev libseccomp-dev libnl-3-dev libcjson-dev
		libuv1-dev libc-ares-dev 'libllhttp-dev|node-llhttp' libidn2-dev libpsl-dev libpcre2-dev
		libunistring-dev nettle-dev libssl-dev libmagic-dev zlib1g-dev libarchive-dev
		libxcb1-dev libxcb-damage0-dev libturbojpeg0-dev libnss3-tools python3-jsonschema python3-aiohttp skopeo age)
	# Chromium needs a session bus. Unless dbus-x11 is named, apt installs systemd and a system bus.
	agent_packages=(ca-certificates fonts-dejavu-core xvfb x11vnc novnc openbox xdotool
		'dbus-x11|dbus-user-session')
	xwd_package=x11-apps
	vm_packages=(qemu-system-x86 cpio kmod xz-utils zstd)
	;;
esac

# Fetches apt's lists, once in each script.
apt_update() {
	[[ ${apt_is_updated-} ]] || apt-get update -qq
	apt_is_updated=yes
}

# Whether a package, or one of the alternatives in "A|B", is installed.
apt_has_installed() {
	local package
	for package in ${1//|/ }; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]] || return 0
	done
	return 1
}

# Prints the first alternative in "A|B" that this release has.
apt_choose() {
	local choice=$1
	while [[ $choice == *'|'* && $(LC_ALL=C apt-cache policy "${choice%%|*}") != *'Candidate: '[0-9]* ]]; do
		choice=${choice#*|}
	done
	echo "${choice%%|*}"
}

apt_install() {
	local package missing=()
	for package; do
		apt_has_installed "$package" && continue
		apt_update
		missing+=("$(apt_choose "$package")")
	done
	((${#missing[@]})) || return 0
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${missing[@]}" >/dev/null
}

# Installs those of the named packages that are missing. Only apt's names are tested, so a failure
# of another manager is left for the build to judge: it names each library that it lacks.
install_packages() {
	case $package_manager in
	apt-get)
		apt_install "$@"
		return
		;;
	dnf) dnf install -y --setopt=install_weak_deps=False "$@" && return ;;
	pacman) pacman -S --needed --noconfirm "$@" && return ;;
	zypper) zypper --non-interactive install --no-recommends "$@" && return ;;
	esac
	echo "Could not install these packages. Install them, or their equivalents, yourself: $*" >&2
}

# Node and a browser may have come from elsewhere. Ubuntu's Chromium is a snap, which is no use.
install_agent_packages() {
	local packages=("${agent_packages[@]}")
	[[ -x /usr/bin/node || -x /usr/local/bin/node ]] || packages+=("$node_package")
	command -v npm >/dev/null || packages+=("$npm_package")
	[[ -x /opt/google/chrome/chrome ]] || grep -qsx ID=ubuntu /etc/os-release || packages+=(chromium)
	install_packages "${packages[@]}"
}

# Runs a command as the owner of the checkout, so that nothing in it comes to belong to root.
as_owner() {
	local owner
	owner=$(stat -c %U .)
	if [[ $EUID == 0 && $owner == "${SUDO_USER-}" && $owner != root ]]; then
		runuser -u "$owner" -- "$@"
	else
		"$@"
	fi
}

# Installs the npm packages of directory $1, unless they are newer than its lock file.
install_node_modules() {
	[[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] ||
		as_owner npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error
}
