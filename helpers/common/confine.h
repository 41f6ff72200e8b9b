/* How a helper program gives up root, which it has only so that it can load its libraries. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "protocol/helper.h"

#include <stdbool.h>

/* One system call that a helper may make: always, or only if one `int` argument has a value. */
struct permit {
	int syscall;
	bool conditional;
	unsigned argument;
	uint32_t value;
};

#define PERMIT(name) \
	{ \
		.syscall = SCMP_SYS(name) \
	}
#define PERMIT_IF(name, argument, value) \
	{ \
		SCMP_SYS(name), true, argument, value \
	}

/* Makes io_uring_setup fail from now on. Call it before uv_loop_init: libuv 1.45 and later would
 * make a ring, and then abort when the filter of confine_self refuses its use. */
int confine_refuse_io_uring(struct error *err);

/* The last two parts of confine_self, for a helper that does the first in its own way. */
int confine_calls(const struct permit *permits, size_t count, struct error *err);
int confine_read_settings(cJSON **settings, struct error *err);

/* Enters the root and takes the uid that `argv` names; see protocol/helper.h. Then it loads a
 * filter that allows `permits` and what any process needs for memory, time, threads and its open
 * descriptors. Last, it parses and closes HELPER_SETTINGS. */
int confine_self(char **argv, const struct permit *permits, size_t count, cJSON **settings,
                 struct error *err);

/* Reads and closes a file of settings that has come later, with a message. */
int confine_read_json(int file, cJSON **value, struct error *err);
