# `make` leaves build/paddock, which runs from the checkout. docs/development.md lists the other targets.

VERSION = 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
# In a cross build, the command that runs a program of the target, such as qemu-aarch64.
EMULATOR ?=

WARNINGS = -Wall -Wextra -Wformat=2 -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-missing-field-initializers $(WERROR)
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
PACKAGES = libcap libseccomp libnl-3.0 libcjson libuv libcares libpcre2-8 nettle libmagic libssl libcrypto \
	libidn2 libpsl zlib libarchive xcb xcb-damage libturbojpeg

# Most distributions tell pkg-config of llhttp. Debian 12 and Ubuntu 24.04 have only its sources.
LLHTTP_SOURCES ?= /usr/share/llhttp
ifneq ($(shell $(PKG_CONFIG) --exists libllhttp && echo found),)
PACKAGES += libllhttp
else ifneq ($(wildcard $(LLHTTP_SOURCES)/llhttp.c),)
LLHTTP_INCLUDE = $(addprefix -isystem ,$(LLHTTP_SOURCES)/../include/llhttp $(LLHTTP_SOURCES)/../include)
LLHTTP_OBJECTS = $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)
else
LLHTTP_LIBRARY = -lllhttp
endif

ask_pkg_config = $(shell $(PKG_CONFIG) --silence-errors $(1) $(PACKAGES))
INCLUDES := -I. $(LLHTTP_INCLUDE) $(patsubst -I%,-isystem %,$(call ask_pkg_config,--cflags))
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -DPADDOCK_VERSION='"$(VERSION)"' $(INCLUDES)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) -ffunction-sections $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) -Wl,-z,relro,-z,now,--as-needed,--gc-sections $(LDFLAGS)
LIBRARIES := $(call ask_pkg_config,--libs) $(LLHTTP_LIBRARY)

# Loading these takes a tenth of a start, so where they have archives, those are linked in.
# STATIC=no keeps them shared, for a distribution that updates them.
ARCHIVED = $(if $(filter no,$(STATIC)),,$(filter /%,$(foreach name,$(1),$(shell $(CC) -print-file-name=lib$(name).a))))
# The archives of libpsl and libidn2 are of use only with that of libunistring.
IF_ALL_ARCHIVED = $(if $(word 3,$(call ARCHIVED,psl idn2 unistring)),psl idn2 unistring)

SOURCES := $(sort $(shell find base policy netns sandbox supervisor gate helpers relay camera transfer connector vm -name '*.c'))
BUILTIN = $(BUILD)/obj/builtin.o
HELPERS = $(addprefix $(BUILD)/paddock-,monitor init recorder gate collector relay camera porter connector pruner importer vm rootless)
# The sanitizers cannot run as a guest's first process, so a build with them has none.
GUEST = $(if $(SANITIZE),,$(BUILD)/paddock-guest)

# Each program has a main file, and takes the rest from an archive of its own folders. So a call
# into any other folder does not link. A folder does not include those beneath it.
PROGRAMS = paddock $(addprefix paddock-,monitor recorder gate collector relay camera porter connector pruner importer vm rootless) generate
POLICY = policy policy/redact policy/rules
paddock_MAIN = supervisor/cli/main
paddock_FOLDERS = base $(POLICY) transfer netns sandbox $(addprefix sandbox/,host host/cgroup seccomp vm) $(addprefix supervisor/, \
	advice approvals backend browser caller cli client common control frames image outputs plan pool profile record run watch workload)
paddock-monitor_MAIN = supervisor/monitor/main
paddock-monitor_FOLDERS = base netns netns/links sandbox $(addprefix sandbox/,container host host/cgroup seccomp) \
	supervisor/common supervisor/monitor
paddock-recorder_MAIN = helpers/recorder/main
paddock-recorder_FOLDERS = base $(POLICY) sandbox/seccomp helpers/common helpers/recorder
paddock-gate_MAIN = gate/main
paddock-gate_FOLDERS = base $(POLICY) helpers/common gate $(addprefix gate/,api http io tls wire)
paddock-collector_MAIN = helpers/collector/main
paddock-collector_FOLDERS = base $(POLICY) transfer helpers/common helpers/collector
paddock-relay_MAIN = relay/main
paddock-relay_FOLDERS = base $(POLICY) helpers/common gate/wire relay
paddock-camera_MAIN = camera/main
paddock-camera_FOLDERS = base $(POLICY) helpers/common gate/wire relay camera
paddock-porter_MAIN = helpers/porter/main
paddock-porter_FOLDERS = base transfer
paddock-connector_MAIN = connector/main
paddock-connector_FOLDERS = base transfer connector
paddock-pruner_MAIN = supervisor/pruner/main
paddock-pruner_FOLDERS = base sandbox/host supervisor/common supervisor/record
paddock-importer_MAIN = supervisor/importer/main
paddock-importer_FOLDERS = base helpers/common sandbox $(addprefix sandbox/,container host host/cgroup seccomp) \
	supervisor/importer
paddock-rootless_MAIN = supervisor/rootless/main
paddock-rootless_FOLDERS = base sandbox supervisor/common supervisor/rootless
paddock-vm_MAIN = vm/helper/main
paddock-vm_FOLDERS = base helpers/common vm/helper vm/mux
paddock-guest_MAIN = vm/guest/main
paddock-guest_FOLDERS = base netns netns/links sandbox $(addprefix sandbox/,container host host/cgroup seccomp vm) \
	transfer helpers/recorder vm/guest vm/mux
generate_MAIN = supervisor/builtin/generate
generate_FOLDERS = base sandbox/seccomp

objects_in = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c %/generate.c,$(wildcard $(1:%=%/*.c))))
parts_of = $(BUILD)/obj/$($(1)_MAIN).o $(if $(filter paddock paddock-importer,$(1)),$(BUILTIN)) $(BUILD)/lib/$(1).a

all: $(BUILD)/paddock $(HELPERS) $(GUEST)

HOST_CHECKED = $(BUILD)/host-checked
$(HOST_CHECKED): Makefile
	@COMPILE='$(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' \
		packaging/check-build-host $(PACKAGES)
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c Makefile | $(HOST_CHECKED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/obj/llhttp/%.o: $(LLHTTP_SOURCES)/%.c | $(HOST_CHECKED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -w -c -o $@ $<

.SECONDEXPANSION:
$(BUILD)/lib/%.a: $$(call objects_in,$$($$*_FOLDERS)) $$(if $$(filter gate/wire,$$($$*_FOLDERS)),$(LLHTTP_OBJECTS))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

$(PROGRAMS:%=$(BUILD)/%): $(BUILD)/%: $(EXTRA_OBJECTS) $$(call parts_of,$$*)
	$(LINK) $(SANITIZE) -pie -o $@ $^ $(call ARCHIVED,$(LINKED_IN)) $(LIBRARIES)

$(BUILD)/paddock: private LINKED_IN = cap seccomp uv_a uv pcre2-8 nettle $(IF_ALL_ARCHIVED)
$(BUILD)/paddock-monitor: private LINKED_IN = cap seccomp nl-3
# The monitor is given no other library, so code that reads JSON does not link into it.
$(BUILD)/paddock-monitor: private LIBRARIES := $(shell $(PKG_CONFIG) --silence-errors --libs libcap libseccomp libnl-3.0)
$(BUILD)/paddock-recorder: private LINKED_IN = cap seccomp pcre2-8

# PID 1 starts inside the sandbox's root under a leased uid. So it is static, which rules out the
# sanitizers, and executable by all. A static PIE that has a run path crashes as it starts, so where
# the flags or the compiler add one, it is linked again without PIE.
LINK_INIT = $(COMPILE) -Wl,-z,relro,-z,now,--gc-sections $(LDFLAGS) -o $@ $(filter %.c,$^)
$(BUILD)/paddock-init: helpers/init/main.c $(addprefix base/,message.c fd.c clock.c buffer.c mem.c) \
		$(wildcard protocol/*.h base/*.h) | $(HOST_CHECKED)
	@mkdir -p $(@D)
	$(LINK_INIT) -static-pie
	if readelf -d $@ | grep -qE '\(R(UN)?PATH\)'; then $(LINK_INIT) -static; fi
	chmod 755 $@

# A guest has only its initramfs at first. Where a library has no archive, this program is dynamic,
# and paddock-prepare-kernel adds what it loads.
GUEST_LIBRARIES = cap seccomp nl-3 nettle
GUEST_ARCHIVES = $(filter /%,$(foreach name,$(GUEST_LIBRARIES),$(shell $(CC) -print-file-name=lib$(name).a)))
GUEST_LINKAGE ?= $(if $(word $(words $(GUEST_LIBRARIES)),$(GUEST_ARCHIVES)),-static,-pie)
# libnl refers to these look-ups, which a static program cannot make. The guest never calls them.
NO_LOOKUPS = $(foreach name,getaddrinfo getprotobyname getprotobynumber,-Wl,--defsym=$(name)=abort)
$(BUILD)/paddock-guest: $(call parts_of,paddock-guest)
	$(LINK) $(GUEST_LINKAGE) $(NO_LOOKUPS) -Wl,--strip-debug -o $@ $^ $(GUEST_LIBRARIES:%=-l%)

PROFILES := $(sort $(wildcard profiles/*.json))
POLICIES := $(sort $(wildcard profiles/seccomp/*.json))

# System call numbers differ between machines, so `generate` is a program of the target.
$(BUILD)/builtin.c: $(BUILD)/generate supervisor/outputs/validate.py sandbox/vm/qemu.json $(PROFILES) $(POLICIES)
	$(EMULATOR) $< supervisor/outputs/validate.py sandbox/vm/qemu.json $(PROFILES) -- $(POLICIES) >$@

$(BUILTIN): $(BUILD)/builtin.c
	$(COMPILE) -c -o $@ $<

# The bundled agent and the MCP server need Node and npm, which the rest does not.
agent: $(foreach part,agent mcp,$(part)/node_modules/.package-lock.json $(part)/dist/main.js) mcp/dist/browser-tools.json

%/node_modules/.package-lock.json: %/package-lock.json
	npm ci --prefix $* --ignore-scripts --no-audit --no-fund --loglevel=error

%/dist/main.js: $$(wildcard $$*/src/*.ts $$*/src/*/*.ts) %/tsconfig.json %/node_modules/.package-lock.json
	rm -rf $*/dist
	$*/node_modules/.bin/tsc -p $*

# The server runs under a leased uid, whatever the umask was.
mcp/dist/browser-tools.json: mcp/dist/main.js
	node mcp/dist/list-tools.js
	chmod -R a+rX mcp

ROOT = $(DESTDIR)$(PREFIX)
SHARE = $(ROOT)/share/paddock
ZSH_DIR ?= $(PREFIX)/share/zsh/site-functions
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
EXAMPLES := $(shell find examples \( -name node_modules -o -name __pycache__ \) -prune -o -type f -print)
# The examples name the program's default place, so that they can also be read and run as they are.
WITH_PREFIX = sed 's|/usr/local/bin/paddock|@PREFIX@/bin/paddock|g; s|@PREFIX@|$(PREFIX)|g'

# The models' SDKs take over 80 MB with their sources, types and other builds. The agent loads only these.
AGENT_SDKS = openai @anthropic-ai/sdk @opentelemetry/api standardwebhooks @stablelib/base64 fast-sha256 \
	@google/genai p-retry retry
AGENT_SDK_FILES = \( -name '*.js' -o -name '*.cjs' \) ! -path '@google/*' -o -path @google/genai/dist/web/index.mjs \
	-o -name package.json -o -iname 'LICENSE*' -o -name 'NOTICE*'

install-agent: agent
	rm -rf $(SHARE)/agent
	mkdir -p $(SHARE)/agent/node_modules
	cp -R agent/dist agent/demo agent/package.json $(SHARE)/agent
	cp -R agent/node_modules/playwright-core $(SHARE)/agent/node_modules
	cd agent/node_modules && find $(AGENT_SDKS) -type f \( $(AGENT_SDK_FILES) \) \
		-exec cp --parents -t $(abspath $(SHARE))/agent/node_modules {} +
	rm -rf $(SHARE)/mcp
	mkdir -p $(SHARE)/mcp/node_modules
	cp -R mcp/dist mcp/package.json $(SHARE)/mcp
	cp -R $(addprefix mcp/node_modules/,@modelcontextprotocol @opentelemetry @playwright playwright-core zod) \
		$(SHARE)/mcp/node_modules
	chmod -R go-w,a+rX $(SHARE)/agent $(SHARE)/mcp
	install -d $(SHARE)/examples/browser
	rm -rf $(SHARE)/examples/browser/node_modules
	ln -s ../../agent/node_modules $(SHARE)/examples/browser

install: all
	install -D -m 755 -t $(ROOT)/bin $(BUILD)/paddock packaging/paddock-prepare-kernel
	install -D -m 755 -t $(ROOT)/libexec/paddock $(HELPERS) $(GUEST)
	install -D -m 644 -t $(SHARE)/profiles $(PROFILES)
	install -D -m 644 -t $(SHARE)/profiles/seccomp $(POLICIES)
	install -D -m 644 -t $(SHARE)/profiles/schema profiles/schema/*.json
	rm -rf $(SHARE)/watch
	install -D -m 644 -t $(SHARE)/watch/page watch/page/*.*
	install -D -m 644 -t $(SHARE)/watch/server watch/server/*.py
	install -D -m 644 -t $(ROOT)/share/man/man8 man/*.8
	install -D -m 644 -t $(ROOT)/share/man/man5 man/paddock-profile.5
	install -D -m 644 packaging/completions/paddock.bash $(ROOT)/share/bash-completion/completions/paddock
	install -D -m 644 -t $(DESTDIR)$(ZSH_DIR) packaging/completions/_paddock
	$(WITH_PREFIX) packaging/systemd/paddock@.service | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(UNIT_DIR)/paddock@.service
	$(WITH_PREFIX) packaging/apparmor/paddock | install -D -m 644 /dev/stdin $(SHARE)/apparmor/paddock
	for file in $(EXAMPLES); do \
		if test -x $$file; then mode=755; else mode=644; fi; \
		$(WITH_PREFIX) $$file | install -D -m $$mode /dev/stdin $(SHARE)/$$file || exit; \
	done

# Run records and /etc/paddock stay.
uninstall:
	rm -f $(addprefix $(ROOT)/,bin/paddock bin/paddock-prepare-kernel share/man/man8/paddock.8 \
		share/man/man8/paddock-prepare-kernel.8 share/man/man5/paddock-profile.5 \
		share/bash-completion/completions/paddock) \
		$(DESTDIR)$(ZSH_DIR)/_paddock $(DESTDIR)$(UNIT_DIR)/paddock@.service
	rm -rf $(ROOT)/libexec/paddock $(SHARE)

clean:
	rm -rf $(BUILD) agent/dist mcp/dist

-include tests/tests.mk
-include $(SOURCES:%.c=$(BUILD)/obj/%.d)

.PHONY: all agent install install-agent uninstall clean
.DELETE_ON_ERROR:
.SECONDARY:
