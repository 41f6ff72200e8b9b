/* The channels between the front and paddock-vm, the helper that reads what a guest says.
 *
 * To the front, this helper looks like a sandbox's init. HELPER_CHANNEL has the messages of
 * protocol/init.h, and the helper exits once nothing of the virtual machine is left. The other
 * calls of struct sandbox_ops come on VM_REQUESTS, and have no reply.
 *
 * Its settings: "lifetime_ms", which counts from the command's start, and "boot_ms". */
#pragma once

#include "protocol/helper.h"

/* The comment on each request lists its numbers. The first three each carry a descriptor, and take
 * effect together with the VM_FRAME that follows them. */
enum vm_request {
	/* The number of a new stream. */
	VM_STREAM = 2,
	/* The number of a new command. The descriptor is its channel. */
	VM_COMMAND,
	/* A port of the guest's loopback. The descriptor listens for connections to it. */
	VM_LISTENER,
	/* The kind, id and value of a frame for the guest. It may carry a file with what follows.
	 */
	VM_FRAME,
};

enum { VM_FRAME_KIND, VM_FRAME_ID, VM_FRAME_VALUE };

enum {
	/* The channel and the pidfd of the init of the sandbox in which QEMU runs. */
	VM_OUTER_CHANNEL = HELPER_FIRST_OWN_FD,
	VM_OUTER_PIDFD,
	/* QEMU's standard input and output, which are the guest's port. */
	VM_TO_GUEST,
	VM_FROM_GUEST,
	/* QEMU's standard error, which also has the console of the guest's kernel. */
	VM_CONSOLE,
	VM_REQUESTS,
	/* A file in memory, in which the helper keeps the last struct guest_usage. */
	VM_USAGE,
	VM_FD_END
};

/* The front numbers its streams from 1. The helper numbers connections from here. */
#define VM_FIRST_CONNECTION 0x80000000U

/* One for each port that can be published, and for the browser, the agent, x11vnc and Xvfb. */
enum { VM_MAX_LISTENERS = 68 };
