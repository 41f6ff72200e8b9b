/* How a helper program confines itself. The supervisor starts it as root, so that it can load its
 * libraries, with a channel and its settings on fixed descriptors. It calls confine_self before it
 * reads a byte from the payload. */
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

/* Parses and closes HELPER_SETTINGS. */
int confine_read_settings(cJSON **settings, struct error *err);

/* Makes io_uring_setup fail from now on. Call it before uv_loop_init: libuv 1.45 and later would
 * make a ring, and then abort when the filter of confine_self refuses its use. */
int confine_refuse_io_uring(struct error *err);

/* Enters EMPTY_DIR as the root, drops to the "uid" in `settings`, and loads a filter that allows
 * `permits` and what any process needs for memory, time, threads and its open descriptors. */
int confine_self(const cJSON *settings, const struct permit *permits, size_t count,
                 struct error *err);
