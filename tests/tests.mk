# What the tests and benchmarks build. tests/run runs the tests.

SHELL = /bin/bash
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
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
FAULTY = $(addprefix $(BUILD)/faulty/,paddock paddock-recorder paddock-gate paddock-collector)
$(BUILD)/faulty/paddock: $(BUILD)/obj/supervisor/main.o $(BUILTIN)
$(BUILD)/faulty/paddock-recorder: $(BUILD)/obj/supervisor/recorder/main.o
$(BUILD)/faulty/paddock-gate: $(BUILD)/obj/netns/gate/main.o
$(BUILD)/faulty/paddock-collector: $(BUILD)/obj/supervisor/collector/main.o
$(FAULTY): $(BUILD)/obj/tests/faults/allocator.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -pie -static-libgcc -o $@ $(filter %.o,$^) $(ARCHIVE) $(LIBRARIES)
$(BUILD)/faulty/paddock-init: $(BUILD)/paddock-init
	install -D $< $@

# The programs without one control each. Altered sources take the place of the archive's.
REMOVED = $(BUILD)/removed
LINK_ALTERED = $(COMPILE) -O0 -g0 -w -Wl,--as-needed,--gc-sections -o $@ $@.*.c
$(REMOVED)/%/paddock:
	$(LINK_ALTERED) $(BUILD)/obj/supervisor/main.o $(BUILTIN) $(ARCHIVE) $(LIBRARIES)
$(REMOVED)/%/paddock-gate:
	$(LINK_ALTERED) $(BUILD)/obj/netns/gate/main.o $(ARCHIVE) $(LIBRARIES)
$(REMOVED)/%/paddock-collector:
	$(LINK_ALTERED) $(BUILD)/obj/supervisor/collector/main.o $(ARCHIVE) $(LIBRARIES)
$(REMOVED)/%/paddock-init:
	$(LINK_ALTERED) -static-pie $(ARCHIVE) && chmod 755 $@
$(REMOVED)/made: tests/containment/removals.py $(BUILD)/paddock $(HELPERS)
	+/usr/bin/python3 -B $< $(BUILD) && touch $@

units: $(UNITS)
fuzzers: $(FUZZERS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE='$(SANITIZERS)' all units fuzzers

test-programs: all units sanitized $(TOOLS) $(FAULTY) $(BUILD)/faulty/paddock-init $(REMOVED)/made

# The lines, but for blank ones, of the source files that are linked into the supervisor.
root-lines: $(BUILD)/paddock
	@readelf --debug-dump=info --dwarf-depth=1 $< | grep -oE '\b(base|sandbox|netns|supervisor)/\S+\.c$$' | \
		sort -u | xargs cat | grep -c .

# For clang-tidy.
print-flags:
	@printf '%s\n' $(LANGUAGE)

# `make bench ONLY=start` runs one.
bench: all $(TOOLS)
	/usr/bin/python3 -B tests/bench $(ONLY)

# These have targets of their own because they take long, or download much.
test-packages:
	. packaging/packages.sh && install_packages debhelper lintian debootstrap
	tests/run --downloads tests/slow/test_packages.py

test-timers:
	tests/run tests/slow/test_timers.py

faults:
	FAULTS_EVERY=1 tests/run -s tests/e2e/test_faults.py tests/slow/test_guest_faults.py

soak:
	tests/run -s tests/slow/test_soak.py

# `make fuzz ONLY=dns FUZZ_SECONDS=60` runs one for a minute of CPU time.
WITH_LIBFUZZER = CC=clang FUZZ_MAIN=-fsanitize=fuzzer fuzzers
fuzz:
	. packaging/packages.sh && install_packages clang llvm 'libclang-rt-dev'
	$(MAKE) BUILD=$(BUILD)/libfuzzer SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(WITH_LIBFUZZER)
	LLVM_PROFILE_FILE=/dev/null $(MAKE) BUILD=$(BUILD)/coverage \
		SANITIZE='-fprofile-instr-generate -fcoverage-mapping' $(WITH_LIBFUZZER)
	/usr/bin/python3 -B tests/fuzz $(ONLY)

test-nomad:
	test -n "$$NOMAD" -o -x $(BUILD)/nomad/bin/nomad || micromamba create -y -q -p $(abspath $(BUILD))/nomad -c conda-forge nomad
	tests/run tests/slow/test_nomad.py

-include $(wildcard $(BUILD)/obj/tests/*/*.d $(BUILD)/obj/tests/fuzz/targets/*.d)

.PHONY: units sanitized test-programs root-lines print-flags bench faults soak fuzzers fuzz test-packages test-nomad \
	test-timers
.PRECIOUS: $(BUILD)/obj/%.o
