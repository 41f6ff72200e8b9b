/* Starts a container's PID 1. container.h tells the story. */
#pragma once

#include "sandbox/container/payload.h"
#include "sandbox/sandbox.h"

/* What PID 1 hands to the monitor. Each message carries the descriptor. */
enum {
	/* A read-only clone of /downloads. A mount can be cloned only while it is attached. */
	HANDOVER_DOWNLOADS = 2,
	/* The payload's user namespace. */
	HANDOVER_USER_NAMESPACE,
	/* The tops of the root and of the workspace. */
	HANDOVER_ROOT,
	HANDOVER_WORKSPACE,
	HANDOVER_END
};

struct container_start {
	const struct sandbox_spec *spec;
	const struct sandbox_grant *grant;
	/* From sources_open. */
	const struct root *root;
	struct payload *payload;
	const struct cgroup_fds *init_cgroup;
	/* The socket for the messages above. */
	int handover;
};

int container_start(const struct container_start *start, struct child *init, struct error *err);
