/* What a run holds on the host: a lease, and with it ids, cgroups and a control socket. The monitor
 * clears them when the run ends. If it cannot, the lease's notes tell the next holder what is left.
 */
#pragma once

#include "sandbox/host/lease.h"
#include "supervisor/client/client.h"

#define SLOT_SOCKET_SUFFIX ".sock"

struct slot {
	struct lease lease;
	struct lease_range range;
	/* The run does without the controller that its holder could waive. */
	bool has_waived;
	/* What has been written to the lease. */
	cJSON *notes;
};

/* Takes the first free slot, and clears what its last holder left. */
int slot_take(struct slot *slot, struct error *err);

uid_t slot_id(const struct slot *slot, enum lease_role role);

struct slot_holder {
	const char *state_dir;
	/* The name of its record. */
	const char *name;
	/* These may be NULL. `waivable` is the profile's "waive". `result` lets `paddock ps` list a
	 * run that has no record yet. */
	const char *cgroup_parent, *waivable;
	const cJSON *result;
	/* The payload has the uid of a rootless user, and not the lease's. */
	bool lends_uid;
	/* It is a pooled sandbox, which has no record yet. */
	bool is_pooled;
};

/* Has the monitor choose the cgroups, and writes down all that a sweep would need to know. */
int slot_assign(struct slot *slot, struct client *monitor, const struct slot_holder *holder,
                struct error *err);

/* A pooled sandbox has become the run whose record is `name`. */
int slot_rename(struct slot *slot, const char *name, const cJSON *result, struct error *err);

/* Clears the slot and ends the lease. After a failure the notes stay for the next sweep. */
int slot_release(struct slot *slot, struct error *err);

void slot_free(struct slot *slot);

struct slot_survey {
	/* The notes of each live run: its "slot", "pid" and "state_dir", its record's name as "id",
	 * and as "run" the fields of its result that say what it is. A sandbox that waits in a pool
	 * has "pooled". */
	cJSON *live;
	unsigned swept;
};

/* Lists the live runs of `state_dir` and clears every dead slot. Goes on after a failure, and
 * returns it. */
int slot_survey(const char *state_dir, struct slot_survey *survey, struct error *err);

void slot_survey_free(struct slot_survey *survey);
