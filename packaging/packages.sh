# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that Paddock needs, for install.sh and tests/run.

build_packages=(gcc libc6-dev make pkg-config libcap-dev libseccomp-dev libnl-3-dev libcjson-dev
	libuv1-dev libc-ares-dev node-llhttp libidn2-dev libpsl-dev libpcre2-dev nettle-dev
	libssl-dev libmagic-dev libnss3-tools python3-jsonschema)
agent_packages=(ca-certificates fonts-dejavu-core xvfb x11vnc novnc openbox xdotool x11-apps)

# Installs those of the named packages that are missing.
install_packages() {
	local package missing=()
	if ! command -v apt-get >/dev/null; then
		echo "This is not Debian or Ubuntu. Install the equivalents of these yourself: $*" >&2
		return
	fi
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${missing[@]}" >/dev/null
}

# Node and a browser may have come from elsewhere. Ubuntu's Chromium is a snap, which is no use.
install_agent_packages() {
	local packages=("${agent_packages[@]}")
	[[ -x /usr/bin/node || -x /usr/local/bin/node ]] || packages+=(nodejs)
	command -v npm >/dev/null || packages+=(npm)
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
