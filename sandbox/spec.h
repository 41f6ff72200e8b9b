/* All that a backend needs to know to make a sandbox. It is plain data, the same for every backend,
 * and part of a run's plan. */
#pragma once

#include "base/pack.h"
#include "netns/listeners.h"
#include "sandbox/resources.h"
#include "sandbox/root.h"
#include "sandbox/seccomp/filter.h"

enum sandbox_network {
	/* Not even the loopback is up. */
	NETWORK_DOWN,
	NETWORK_LOOPBACK,
	/* Also a link that leads nowhere. Without one, a browser reports that it is offline. */
	NETWORK_DEAD_END,
	/* A link to the gate's listeners. */
	NETWORK_GATED,
	/* In a guest: the machine's own network, which has been set up already. */
	NETWORK_OF_MACHINE,
};

/* Whose limits a sandbox runs under. */
enum sandbox_group {
	GROUP_PAYLOAD,
	/* For a task of Paddock's own. */
	GROUP_HELPERS,
	/* A check has the limits of its own spec, so that a live payload cannot starve it. */
	GROUP_CHECKS,
};

enum { SPEC_TAP = 3 };

struct sandbox_user {
	/* The payload's ids as it sees them. */
	uid_t uid;
	gid_t gid;
	/* With an image: the ids there whose files are the payload's. */
	uid_t stored_uid;
	gid_t stored_gid;
};

struct sandbox_spec {
	struct root root;
	struct sandbox_user user;
	struct list environment;
	char *workdir;
	struct filter filter;
	enum sandbox_network network;
	/* With NETWORK_GATED: where the listeners are needed. */
	struct openings openings;
	struct resource_limits limits;
	enum sandbox_group group;
	/* It starts with no command, and lasts until it is closed or stopped. An OOM kill then ends
	 * only the command that it has hit. */
	bool is_open;
	/* Its /downloads is kept after its end, for a check. */
	bool keeps_downloads;
	/* Its command is QEMU. That sees the ids of an image as the host does, starts with every
	 * signal blocked, and with NETWORK_GATED has a TAP device on SPEC_TAP in place of a link.
	 */
	bool runs_machine;
	/* After this long the sandbox ends by itself, whatever has become of the supervisor. */
	uint64_t lifetime_ms;
};

void sandbox_spec_pack(struct pack *pack, struct sandbox_spec *spec);
void sandbox_spec_free(struct sandbox_spec *spec);

/* Adds the NAME=VALUE entry, unless the environment has that name. */
void spec_add_default(struct list *environment, const char *entry);
