/* The process that becomes a container's command. */
#pragma once

#include "sandbox/host/cgroup/cgroup.h"
#include "sandbox/spec.h"

#define CONTAINER_NAMESPACES \
	(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWNET)

struct payload {
	const struct sandbox_spec *spec;
	/* NULL for the first process of an open sandbox, which only makes the user namespace, and
	 * for a spare one, which joins and then waits for its command. */
	char *const *command;
	char *const *environment;
	const char *workdir;
	/* The standard streams, and then a TAP device or -1. */
	int streams[SPEC_TAP + 1];
	/* A file inside to take the place of the first stream, or NULL. */
	const char *input;
	/* The streams are a pty, which becomes the controlling terminal. */
	bool terminal;
	const struct filter *filter;
	/* The filter asks a listener, which comes with INIT_STARTING. */
	bool listens;
	const struct cgroup_fds *cgroup_fds;
	/* For a process that joins: its own leaf beneath that group. */
	const struct cgroup_fds *leaf_fds;
	bool is_first_victim;
	/* It has the uid of a rootless user, and keeps that user's groups. */
	bool keeps_groups;
	/* The user namespace to enter, for a process that was not cloned into it; or NULL. */
	const int *joins;
};

/* Confines this process and runs the command. It has a new user namespace; one byte on `release`
 * says that its maps are written, and a second that the command may start. */
_Noreturn void payload_run(struct payload *payload, int channel, int release);
