# shellcheck shell=bash
# What the tests need from Debian. None of it may leave a service or a setuid program on the machine:
# tests/tools/list-services shows those, and .ci/run and `make test-debian` compare its lists.
# shellcheck source=packaging/packages.sh
. packaging/packages.sh

test_packages=(libcmocka-dev python3-pytest python3-pytest-xdist python3-pil python3-venv iproute2 procps util-linux
	git curl openssl strace chromium-headless-shell debian-reference-en zsh
	fonts-noto-cjk fonts-noto-color-emoji libapparmor1 libcap2-bin umoci 'libsubid5|libsubid4')
guest_packages=(busybox-static cpio kmod xz-utils zstd)
lint_packages=(clang-format clang-tidy shellcheck mandoc flake8 black mypy)
# These would bring a service or a setuid program, so they are only unpacked. The tests want
# promtool, sudo, apparmor_parser, xwd, a registry and newuidmap.
unpacked_packages=('promtool|prometheus' sudo apparmor x11-apps docker-registry uidmap)

# Unpacks packages into build/tools. No file there keeps a setuid or setgid bit.
unpack_packages() {
	local package archive missing=() marks=()
	for package; do
		[[ -e build/tools/${package%|*}.unpacked ]] && continue
		apt_update
		missing+=("$(apt_choose "$package")")
		marks+=("build/tools/${package%|*}.unpacked")
	done
	((${#missing[@]})) || return 0
	as_owner mkdir -p build/tools
	(cd build/tools && as_owner apt-get -qq -o APT::Sandbox::User=root download "${missing[@]}") || return
	for archive in build/tools/*.deb; do
		dpkg --fsys-tarfile "$archive" |
			as_owner tar -C build/tools -x --no-same-permissions --no-same-owner || return
		rm "$archive"
	done
	as_owner touch "${marks[@]}"
}

# QEMU depends on GStreamer, which has a privileged helper. So it is unpacked, with the packages
# that it needs and the machine lacks. QEMU looks for its modules and firmware beside its program,
# so those are unpacked even where the machine has them.
unpack_qemu() {
	command -v qemu-system-x86_64 >/dev/null || [[ -e build/tools/qemu-system-x86.unpacked ]] && return
	local plan needed beside=(qemu-system-common qemu-system-data seabios ipxe-qemu)
	apt_update
	plan=$(apt-get install --simulate --no-install-recommends qemu-system-x86)
	mapfile -t needed < <({
		awk '$1 == "Inst" && $2 != "qemu-system-x86" { print $2 }' <<<"$plan"
		printf '%s\n' "${beside[@]}"
	} | sort -u)
	unpack_packages "${needed[@]}" qemu-system-x86
}

# --vm-qemu takes a program whose libraries are all under its own prefix.
prepare_virtual_machines() {
	[[ ! -d build/tools/lib/x86_64-linux-gnu ]] || as_owner cp -an build/tools/lib/x86_64-linux-gnu build/tools/usr/lib || :
	[[ build/kernel/modules.cpio -nt packaging/paddock-prepare-kernel ]] && return
	apt_update
	as_owner packaging/paddock-prepare-kernel -o build/kernel >/dev/null
}

install_test_packages() {
	if [[ $package_manager != apt-get ]]; then
		echo 'The tests need Debian 12 or 13, for its packages and its kernel.' >&2
		return 1
	fi
	install_agent_packages
	install_packages "${build_packages[@]}" "${test_packages[@]}" "${guest_packages[@]}" "${lint_packages[@]}"
	unpack_packages "${unpacked_packages[@]}"
	unpack_qemu
	# tests/harness.py lays this folder over /usr/local/bin, so that a payload finds xwd.
	as_owner install -CD -t build/tools/for-payloads build/tools/usr/bin/xwd
}
