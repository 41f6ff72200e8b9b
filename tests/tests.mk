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

units: $(UNITS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE='$(SANITIZERS)' all units

test-programs: all units sanitized $(TOOLS)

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

test-nomad:
	test -n "$$NOMAD" -o -x $(BUILD)/nomad/bin/nomad || micromamba create -y -q -p $(abspath $(BUILD))/nomad -c conda-forge nomad
	tests/run tests/slow/test_nomad.py

-include $(wildcard $(BUILD)/obj/tests/unit/*.d)

.PHONY: units sanitized test-programs print-flags bench test-packages test-nomad
.PRECIOUS: $(BUILD)/obj/%.o
