/* A run's slot on this machine. The slot gives it a block of host ids and the name of its cgroup.
 * It is held by a lock on a file, which ends with the holder; the file says what to clean up. */
#pragma once

#include "base/json.h"
#include "sandbox/host/host.h"

#include <sys/types.h>

/* Each role is both a uid and a gid. */
enum lease_role {
	LEASE_PAYLOAD,
	LEASE_INIT,
	LEASE_GATE,
	LEASE_FRONT,
	LEASE_RELAY,
	LEASE_VM,
	LEASE_CAMERA,
	LEASE_ROLES = 8
};

enum { LEASE_SLOTS = 4096 };

struct lease {
	int fd;
	unsigned slot;
};

#define LEASE_NONE ((struct lease){.fd = -1})
#define AUTO_LEASE AUTO(lease_close)

/* The ids that Paddock may hand out, and those among them that the host has given to others. */
struct lease_range {
	uid_t first;
	bool taken[LEASE_SLOTS];
};

/* Starts at PADDOCK_UID_BASE if that is set. Reads the host's accounts and subordinate ids. */
int lease_read_range(struct lease_range *range, struct error *err);

/* Marks the slots that overlap "NAME:PASSWORD:ID..." lines, or "NAME:FIRST:COUNT" ones. */
void lease_exclude_accounts(struct lease_range *range, const char *text);
void lease_exclude_subordinates(struct lease_range *range, const char *text);

uid_t lease_id(const struct lease_range *range, unsigned slot, enum lease_role role);

/* Makes the runtime directories. */
int lease_prepare(struct error *err);

/* Takes one slot; -EWOULDBLOCK, with no message, if it is held. */
int lease_take(unsigned slot, struct lease *lease, struct error *err);

/* What the last holder wrote down, or NULL. */
int lease_read_notes(const struct lease *lease, cJSON **notes, struct error *err);

/* Replaces the notes; NULL clears them. */
int lease_write_notes(const struct lease *lease, const cJSON *notes, struct error *err);

/* The path of the slot's file, or with a suffix, of a file that goes with it. */
char *lease_path(unsigned slot, const char *suffix);

/* Ends a lease whose leavings are gone. */
void lease_release(struct lease *lease);

/* Unlocks the slot and leaves its notes to the next holder. */
void lease_close(struct lease *lease);
