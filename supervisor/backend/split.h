/* Divides a payload's root between the host and a guest.
 *
 * The host builds all that is read-only at SPLIT_ROOT, beside QEMU's own files, and shares it as
 * one tree. The places that the host reads, such as /downloads, stay the host's tmpfs at their
 * usual paths, and each is shared by itself. So no file of the host is writable that is not so in a
 * container. The guest makes what a share cannot be: /proc, /dev, /tmp and the home. */
#pragma once

#include "sandbox/root.h"

#define SPLIT_ROOT "/guest"

/* Moves the steps of `whole` to the other two. A step of `guest` that is a share has its tag as
 * `text`, and the host has it at the same target; the top one is at SPLIT_ROOT. */
void split_root(struct root *whole, struct root *outer, struct root *guest);
