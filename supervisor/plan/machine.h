/* The virtual machine of a plan with "isolation": "vm": its programs, its kernel and its size. */
#pragma once

#include "base/error.h"
#include "protocol/vm.h"
#include "sandbox/root.h"

#include <stdbool.h>
#include <stdint.h>

/* The remedies for a host that has not been set up, and for one that has no KVM. */
#define MACHINE_NOT_INSTALLED "run `install.sh --vm`, or install the package paddock-vm"
#define MACHINE_NO_KVM "--vm-emulate runs it in software instead, many times slower"

/* How much translated code an emulator keeps. */
enum { MACHINE_CODE_CACHE_MIB = 256 };

struct plan;
struct profile_settings;

/* All is zero for a container. */
struct machine {
	bool is_on, emulates;
	/* Paths of the host. `qemu_top` is the folder that QEMU is installed in, or NULL if that is
	 * the system's. `modules` is an archive for the initramfs, or NULL. */
	char *qemu, *qemu_top, *kernel, *modules;
	uint64_t memory;
	unsigned cpus;
	/* The ports of the guest's loopback that can be reached from outside. */
	uint16_t ports[VM_MAX_LISTENERS];
	size_t port_count;
};

/* With a machine, this also raises the plan's `host_limits` and `start_ms`. */
int machine_plan(struct plan *plan, const struct profile_settings *settings, const char *state_dir,
                 struct error *err);

/* Where paddock-prepare-kernel puts a kernel unless it is told otherwise: in a user's own folder if
 * that has one, and else in root's. */
char *machine_kernel_dir(void);

/* Whether the host keeps this place, and shares it with the guest. The guest makes the others. */
bool machine_shares_place(enum scratch_place place);

void machine_free(struct machine *machine);
