/* The processes of a sandbox.
 *
 * sandbox_start clones PID 1, still root, into new mount, PID, IPC, UTS and network namespaces. It
 * builds the root and clones the payload's process into a new user namespace and the run's cgroup.
 * Then it gives up root and becomes paddock-init, which leaves none of the supervisor's memory in
 * it. Meanwhile the payload's process confines itself and waits. It runs the command once the
 * supervisor has sent MESSAGE_GO and init has passed that on.
 *
 * The other namespaces belong to the host's user namespace, so no capability that the payload
 * gains in a nested one reaches them. When PID 1 ends, the kernel kills everything inside. */
#pragma once

#include "sandbox/host/cgroup/cgroup.h"
#include "sandbox/root.h"
#include "sandbox/seccomp/filter.h"

#define SANDBOX_NAMESPACES (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWNET)

struct payload {
	char *const *command;
	char *const *environment;
	const char *workdir;
	int streams[3];
	/* A file inside to take the place of the first stream, or NULL. */
	const char *input;
	/* The streams are a pty, which becomes the controlling terminal. */
	bool terminal;
	const struct filter *filter;
	/* The filter asks a listener, which comes with MESSAGE_STARTING. */
	bool listens;
	/* What lets the first exec past that listener; see filter_asking. */
	uint64_t exec_pass;
	const struct cgroup_fds *cgroup_fds;
	/* The user namespace to enter, for a process that was not cloned into it; or NULL. */
	const int *joins;
};

struct sandbox_spec {
	struct payload payload;
	const struct root *root;
	int init_program;
	uid_t init_id;
	const struct cgroup_fds *init_cgroup;
	/* After this long init ends the run by itself, whatever became of the supervisor. */
	uint64_t backstop_ms;
	/* PID 1 sends MESSAGE_DOWNLOADS. A mount can be cloned only while it is attached. */
	bool clones_downloads;
};

/* A child of the supervisor: PID 1 or a helper. */
struct child {
	pid_t pid;
	int pidfd;
	int channel;
};

#define CHILD_NONE ((struct child){.pidfd = -1, .channel = -1})

int sandbox_start(const struct sandbox_spec *spec, struct child *init, struct error *err);
