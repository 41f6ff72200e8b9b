/* QEMU's command line: the microvm machine, with no bus to probe and only the devices that the
 * guest's spec calls for. */
#pragma once

#include "sandbox/vm/guest.h"
#include "supervisor/plan/machine.h"

/* Where QEMU finds these in its sandbox. */
#define QEMU_KERNEL "/vm/kernel"
#define QEMU_INITRAMFS "/vm/initramfs"
/* Where the folder of a QEMU from outside /usr is mounted in its sandbox. */
#define QEMU_TOP "/vm/qemu"

/* The guest's port is QEMU's standard input and output, and its console QEMU's standard error. */
struct list qemu_command(const char *program, const struct machine *machine,
                         const struct guest_setup *guest);
