# What the tests and benchmarks build. tests/run runs the tests.

SHELL = /bin/bash
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
# Test programs may call into any folder.
tests_FOLDERS = $(sort $(foreach program,$(PROGRAMS),$($(program)_FOLDERS)))
ARCHIVE = $(BUILD)/lib/tests.a
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -U_FORTIFY_SOURCE -O1

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILTIN) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(SANITIZE) -o $@ $^ $(LIBRARIES) -lcmocka

$(TOOLS): $(BUILD)/%: tests/tools/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) -o $@ $<

FUZZERS := $(patsubst tests/fuzz/targets/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/targets/*.c))
FUZZ_MAIN = $(BUILD)/obj/tests/fuzz/replay.o

$(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/targets/%.o $(filter %.o,$(FUZZ_MAIN)) $(BUILTIN) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(SANITIZE) $(filter-out %.o,$(FUZZ_MAIN)) -o $@ $^ $(LIBRARIES)

# The programs again, with allocations that can be made to fail.
FAULTY = $(addprefix $(BUILD)/faulty/,$(filter paddock%,$(PROGRAMS)))
$(FAULTY): $(BUILD)/faulty/%: $(BUILD)/obj/tests/faults/allocator.o $$(call parts_of,$$*)
	@mkdir -p $(@D)
	$(LINK) -pie -static-libgcc -o $@ $^ $(LIBRARIES)
$(BUILD)/faulty/paddock-init: $(BUILD)/paddock-init
	install -D $< $@

# The programs without one control each. Altered sources take the place of the archive's.
REMOVED = $(BUILD)/removed
LINK_ALTERED = $(COMPILE) -O0 -g0 -w -Wl,--as-needed,--gc-sections -o $@ $@.*.c
$(REMOVED)/%:
	$(LINK_ALTERED) $(filter-out $(if $(wildcard $@.main.c),%/main.o),$(call parts_of,$(@F))) $(LIBRARIES)
$(REMOVED)/%/paddock-init:
	$(LINK_ALTERED) -static-pie $(BUILD)/lib/paddock-recorder.a && chmod 755 $@
$(REMOVED)/made: tests/containment/removals.py $(BUILD)/paddock $(HELPERS)
	+PYTHONPATH=tests /usr/bin/python3 -B $< $(BUILD) && touch $@

# The programs again, with a guest whose payload is root.
$(BUILD)/root-guest/paddock-guest: tests/vm/root-payload.c $(call parts_of,paddock-guest) $(BUILD)/paddock $(HELPERS)
	install -D -t $(@D) $(BUILD)/paddock $(HELPERS)
	$(COMPILE) -static -Wl,--gc-sections $(NO_LOOKUPS) $$(sed -n 's/^WRAPPED(\(.*\));/-Wl,--wrap=\1/p' $<) -o $@ \
		$< $(call parts_of,paddock-guest) $(GUEST_LIBRARIES:%=-l%)

# Helpers with a fault each, for the test that a sanitizer's report is noticed.
FAULTY_HELPERS = $(BUILD)/overrunning-helper $(BUILD)/overflowing-helper
$(FAULTY_HELPERS): tests/sanitizers/faulty-helper.c $(EXTRA_OBJECTS) $(ARCHIVE)
	$(COMPILE) $(SANITIZE) $(FAULT) -Wl,--as-needed -o $@ $^ $(LIBRARIES)
$(BUILD)/overflowing-helper: private FAULT = -DOVERFLOW

faulty-helpers: $(FAULTY_HELPERS)
removed: $(REMOVED)/made
units: $(UNITS)
fuzzers: $(FUZZERS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE='$(SANITIZERS)' \
		EXTRA_OBJECTS=$(BUILD)/sanitized/obj/tests/sanitizers/report.o all units fuzzers faulty-helpers

test-programs: all units sanitized $(TOOLS) $(FAULTY) $(BUILD)/faulty/paddock-init

# The lines, but for blank ones, of the source files that are linked into the monitor.
root-lines: $(BUILD)/paddock-monitor
	@readelf --debug-dump=info --dwarf-depth=1 $< | grep -oE '\b(base|policy|sandbox|netns|supervisor|helpers)/\S+\.c$$' | \
		sort -u | xargs cat | grep -c .

# For clang-tidy.
print-flags:
	@printf '%s\n' $(LANGUAGE)

INSTALL_PACKAGES = . tests/packages.sh && install_packages

# Anthropic's sandbox-runtime needs a newer Node than Debian's. Without micromamba it is left out.
INSTALL_SRT = command -v micromamba >/dev/null || exit 0; \
	test -x $(BUILD)/srt/bin/node || micromamba create -y -q -p $(abspath $(BUILD))/srt -c conda-forge 'nodejs>=24' && \
	PATH=$(abspath $(BUILD))/srt/bin:$$PATH npm install --prefix $(BUILD)/srt --ignore-scripts --no-audit --no-fund \
		--loglevel=error @anthropic-ai/sandbox-runtime@latest

# `make bench ONLY=start` runs one. Debian starts Squid as a service, and firejail is setuid.
bench:
	. tests/packages.sh && install_test_packages && install_node_modules . && \
		prepare_virtual_machines && install_packages bubblewrap squid crun firejail time socat ripgrep
	$(if $(filter start,$(or $(ONLY),start)),$(INSTALL_SRT))
	$(MAKE) all agent $(TOOLS) $(if $(filter image,$(or $(ONLY),image)),playwright-image)
	/usr/bin/python3 -B tests/bench $(ONLY)

# These have targets of their own because they take long, or download much.
analyse:
	tests/run tests/slow/test_analysers.py

playwright-image:
	$(INSTALL_PACKAGES) debootstrap
	tests/tools/build-playwright-image $(BUILD)/images

test-images: playwright-image
	tests/run tests/slow/test_playwright_image.py

test-controls:
	. tests/packages.sh && install_test_packages && as_owner $(MAKE) removed
	tests/run tests/slow/test_controls.py

test-guests:
	. tests/packages.sh && install_test_packages && as_owner $(MAKE) removed
	$(INSTALL_PACKAGES) systemd dbus sudo e2fsprogs
	tests/run --downloads tests/slow/test_guest_{containment,failures,systemd}.py

test-vm:
	$(INSTALL_PACKAGES) debootstrap
	tests/run --vm
	$(MAKE) $(BUILD)/root-guest/paddock-guest
	tests/run tests/slow/test_vm_{root,workloads}.py
	tests/run --downloads tests/slow/test_vm_hosts.py

test-rootless:
	$(INSTALL_PACKAGES) systemd dbus libpam-systemd dbus-user-session
	tests/run --rootless
	IN_VM_KVM=1 tests/tools/in-vm --prepare
	tests/run tests/slow/test_rootless_guest.py

test-clients:
	$(INSTALL_PACKAGES) default-jdk-headless firefox-esr python3-grpcio python3-selenium chromium-driver
	$(INSTALL_PACKAGES) bind9-dnsutils node-ipaddr.js
	tests/run tests/slow/test_clients.py tests/slow/test_network_clients.py

# The console's tests, with Firefox as the operator's browser.
test-firefox:
	$(INSTALL_PACKAGES) firefox-esr
	CONSOLE_BROWSER=firefox tests/run tests/e2e/test_console*.py tests/e2e/test_frames.py

test-outside:
	$(INSTALL_PACKAGES) chromium-driver
	test -x $(BUILD)/outside/bin/node || micromamba create -y -q -p $(abspath $(BUILD))/outside -c conda-forge \
		'nodejs>=24' playwright-python selenium
	PATH=$(abspath $(BUILD))/outside/bin:$$PATH npm install --prefix $(BUILD)/outside --ignore-scripts --no-audit \
		--no-fund --loglevel=error playwright-core@latest puppeteer-core@latest agent-browser@latest
	tests/run tests/slow/test_outside.py

test-sdks:
	test -x $(BUILD)/sdks/bin/node || micromamba create -y -q -p $(abspath $(BUILD))/sdks -c conda-forge \
		'nodejs>=24' mcp=1 anthropic openai-agents playwright-python matplotlib-base mypy
	test -x $(BUILD)/oldest/bin/python || \
		micromamba create -y -q -p $(abspath $(BUILD))/oldest -c conda-forge python=3.10 setuptools
	PATH=$(abspath $(BUILD))/sdks/bin:$$PATH npm install --prefix $(BUILD)/sdks --no-audit --no-fund --loglevel=error \
		@anthropic-ai/claude-code@latest @openai/codex@latest @modelcontextprotocol/conformance@latest
	tests/run tests/slow/test_sdks.py

# Ollama crashes beside llama.cpp's libraries, so each has a folder of its own.
test-providers:
	test -x $(BUILD)/providers/bin/node || \
		micromamba create -y -q -p $(abspath $(BUILD))/providers -c conda-forge 'nodejs>=24'
	test -x $(BUILD)/llama/bin/llama-server || \
		micromamba create -y -q -p $(abspath $(BUILD))/llama -c conda-forge 'llama.cpp=*=cpu*' gguf
	test -x $(BUILD)/ollama/bin/ollama || \
		micromamba create -y -q -p $(abspath $(BUILD))/ollama -c conda-forge 'ollama=*=cpu*'
	PATH=$(abspath $(BUILD))/providers/bin:$$PATH npm install --prefix $(BUILD)/providers --no-audit --no-fund \
		--loglevel=error $(addsuffix @latest,@anthropic-ai/claude-code @openai/codex @google/gemini-cli \
		openai @anthropic-ai/sdk @google/genai @mistralai/mistralai @openrouter/sdk ollama)
	tests/run tests/slow/test_provider_*.py

# Spends up to a cent at each provider whose key is set. --downloads keeps the host's network.
test-live:
	tests/run --downloads -s tests/slow/test_live.py

test-debian:
	$(INSTALL_PACKAGES) debootstrap
	tests/run --downloads -s tests/slow/test_debian.py

test-packages:
	$(INSTALL_PACKAGES) debootstrap
	tests/run --downloads tests/slow/test_packages.py

# `make test-libuv ONLY=1.48` tries one version.
LIBUV_VERSIONS = 1.44 1.46 1.48 1.50 newest
test-libuv:
	tests/tools/with-libraries $(foreach version,$(or $(ONLY),$(LIBUV_VERSIONS)),libuv-$(version))

# The newest gcc and the newest of each library that conda-forge has.
test-newest:
	tests/tools/with-libraries newest

test-arm64:
	. tests/packages.sh && install_test_packages
	$(INSTALL_PACKAGES) mmdebstrap gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user qemu-system-arm
	tests/tools/build-arm64 $(BUILD)/arm64
	tests/run tests/slow/test_arm64.py

test-timers:
	tests/run tests/slow/test_timers.py

faults:
	FAULTS_EVERY=1 tests/run --faults -s
	tests/run -s tests/slow/test_guest_faults.py

soak:
	tests/run -s tests/slow/test_soak.py

# `make fuzz ONLY=dns FUZZ_SECONDS=60` runs one for a minute of CPU time.
WITH_LIBFUZZER = CC=clang FUZZ_MAIN=-fsanitize=fuzzer fuzzers
fuzz:
	$(INSTALL_PACKAGES) clang llvm 'libclang-rt-dev'
	$(MAKE) BUILD=$(BUILD)/libfuzzer SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(WITH_LIBFUZZER)
	LLVM_PROFILE_FILE=/dev/null $(MAKE) BUILD=$(BUILD)/coverage \
		SANITIZE='-fprofile-instr-generate -fcoverage-mapping' $(WITH_LIBFUZZER)
	/usr/bin/python3 -B tests/fuzz $(ONLY)

test-nomad:
	$(INSTALL_PACKAGES) systemd dbus
	test -n "$$NOMAD" -o -x $(BUILD)/nomad/bin/nomad || micromamba create -y -q -p $(abspath $(BUILD))/nomad -c conda-forge nomad
	tests/run tests/slow/test_nomad.py

-include $(wildcard $(BUILD)/obj/tests/*/*.d $(BUILD)/obj/tests/fuzz/targets/*.d)

.PHONY: units fuzzers faulty-helpers removed sanitized test-programs root-lines print-flags bench faults \
	soak fuzz analyse playwright-image $(addprefix test-,images controls guests vm rootless clients firefox outside sdks providers live debian \
	packages libuv newest arm64 timers nomad)
.PRECIOUS: $(BUILD)/obj/%.o
