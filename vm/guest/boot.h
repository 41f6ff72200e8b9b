/* Turns a kernel that has just started into a host for one container.
 *
 * The initramfs has this program, paddock-init, and the kernel's modules in
 * /modules/RELEASE/GROUP. A group that is missing is taken to be built in. */
#pragma once

#include "sandbox/vm/guest.h"

/* Loads the drivers that every guest needs, and returns the port that leads to paddock-vm. */
int boot_open_port(struct error *err);

/* Brings up the network, mounts the shares, and gives each step of the spec that names one its
 * descriptor. Afterwards the initramfs is out of sight. */
int boot_finish(struct guest_setup *setup, struct error *err);
