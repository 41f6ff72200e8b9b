/* Reads the path and the arguments of an exec from the memory of the process that waits in it.
 * Another of its threads could change them before the kernel reads them.
 *
 * In a virtual machine the guest reads them, and encodes the call for the recorder. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

#include <linux/seccomp.h>

struct program_call {
	char *path;
	struct list arguments;
	/* No argument is missing. One that is there is whole. */
	bool complete;
};

struct program_call arguments_read(const struct seccomp_notif *call);

/* Any call, with the arguments of an exec, in at most GUEST_MAX_CLAIM_SIZE bytes. */
struct buffer arguments_encode(const struct seccomp_notif *call);

/* Returns false, and stores nothing, if the bytes are malformed. */
bool arguments_decode(const char *bytes, size_t size, struct seccomp_data *call,
                      struct program_call *program);

void arguments_free(struct program_call *program);
