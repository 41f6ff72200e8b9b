/* What Paddock may use on this machine: its folders, its ids, and what the kernel lets it do.
 *
 * All of that depends on who runs Paddock. There are two kinds of host: root's, and that of an
 * ordinary user. A user's Paddock is uid 0 of a user namespace (supervisor/rootless/main.c), so the
 * code that changes ids and makes mounts is the same for both. lease.h shares out the ids among
 * runs, and cgroup/ makes their cgroups. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* How many ids the files of an image may have. The last stands for all that are higher. */
enum { IMAGE_IDS = 1 << 24 };

/* How many subordinate ids a user needs. In the user's namespace they are 1 and up. */
enum { ROOTLESS_IDS = 65536 };

struct host {
	/* Uid 0 is an ordinary user of the machine. */
	bool is_rootless;
	/* State that ends with a reboot. In it are the leases, the notes on unfinished files, and a
	 * folder that always stays empty. */
	const char *runtime_dir, *lease_dir, *partial_dir, *empty_dir;
	/* The records, unless PADDOCK_STATE_DIR names another place. */
	const char *state_dir;
	/* The base profiles of jobs, and the files that jobs publish. Only root has them. */
	const char *profiles_dir, *spool_dir;
	/* Where the leased ids start. Root's PADDOCK_UID_BASE may say otherwise. */
	uid_t first_id;
	/* The id of an image's root in the store, and how many ids an image has there. skopeo's id
	 * follows them. */
	uid_t first_image_id, image_ids;
	/* Whether it can make idmapped mounts, and device files. */
	bool maps_owners, makes_devices;
	/* The options of a writable overlay: for an image, and for a workspace. */
	const char *image_overlay, *workspace_overlay;
};

/* Root's host, unless host_become_rootless has been called. */
const struct host *host_current(void);

/* For the start of a program. The names must last. A program that has no records gives no
 * `state_dir`. */
void host_become_rootless(const char *runtime_dir, const char *state_dir);

/* The argument by which another of Paddock's programs learns of a rootless host, or NULL. */
static inline char *host_argument(void)
{
	return host_current()->is_rootless ? (char *)host_current()->runtime_dir : NULL;
}

static inline uid_t host_fetcher_id(const struct host *host)
{
	return host->first_image_id + host->image_ids;
}
