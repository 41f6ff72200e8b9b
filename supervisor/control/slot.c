#include "supervisor/control/slot.h"

#include "base/credentials.h"
#include "base/file.h"
#include "supervisor/control/delegation.h"
#include "supervisor/record/record.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Low slots first, so that what a crash left there is soon swept. On a crowded host the search
 * goes on from a random slot, so that it does not grow with the number of runs. */
enum { TRIED_IN_ORDER = 8 };

/* Only a monitor touches cgroups, so this starts one if any is left. */
static int clear_cgroups(const cJSON *notes, struct error *err)
{
	AUTO_LIST struct list cgroups = json_strings(notes, "cgroups");
	AUTO_CLIENT struct client *monitor = NULL;
	bool any_is_left = false;
	EACH (cgroup, cgroups)
		any_is_left |= file_exists(AT_FDCWD, *cgroup);
	if (!any_is_left)
		return 0;
	TRY(client_start(&monitor, err));
	struct monitor_request request = {.words = cgroups,
	                                  .text = (char *)json_text(notes, "borrowed", NULL)};
	return client_ask(monitor, MONITOR_CLEAR_CGROUPS, request, NULL, err);
}

/* Returns 1 if there was something to clear. */
static int sweep(const struct lease *lease, struct error *err)
{
	AUTO_JSON cJSON *notes = NULL;
	TRY(lease_read_notes(lease, &notes, err));
	AUTO_FREE char *socket = lease_path(lease->slot, SLOT_SOCKET_SUFFIX);
	if (unlink(socket) < 0 && errno != ENOENT)
		return error_system(err, "cannot remove %s", socket);
	if (!notes)
		return 0;
	TRY(clear_cgroups(notes, err));
	/* A state disk that is full must not keep the slot. `paddock gc` tries the record again. */
	record_sweep(json_text(notes, "state_dir", ""), json_text(notes, "id", ""), err);
	return 1;
}

int slot_take(struct slot *slot, struct error *err)
{
	TRY(lease_read_range(&slot->range, err));
	TRY(lease_prepare(err));
	for (unsigned step = 0, busy = 0, leap = 0; step < LEASE_SLOTS + leap; step++) {
		if (busy == TRIED_IN_ORDER && !leap)
			step = leap = 1 + arc4random_uniform(LEASE_SLOTS);
		unsigned number = step % LEASE_SLOTS;
		if (slot->range.taken[number])
			continue;
		int result = lease_take(number, &slot->lease, err);
		if (result == -EWOULDBLOCK) {
			busy++;
			continue;
		}
		TRY(result);
		if ((result = sweep(&slot->lease, err)) >= 0)
			return lease_write_notes(&slot->lease, NULL, err);
		/* The next slot would fare no better. */
		if (result == -EMFILE || result == -ENFILE || result == -ENOMEM || result == -EIO)
			return result;
		lease_close(&slot->lease);
	}
	return error_set(
		err, EUSERS,
		"no uid is free from %u up: each block is another run's, an account's or in "
		"/etc/subuid or /etc/subgid; set PADDOCK_UID_BASE to an unused range",
		slot->range.first);
}

uid_t slot_id(const struct slot *slot, enum lease_role role)
{
	return lease_id(&slot->range, slot->lease.slot, role);
}

static int write_notes(struct slot *slot, const char *name, const cJSON *result, struct error *err)
{
	static const char *const listed[] = {"id",      "profile",        "command", "labels",
	                                     "started", "ended",          "reason",  "exit_code",
	                                     "attempt", RESULT_SUBMITTER, NULL};
	json_set_text(slot->notes, "id", name);
	json_set(slot->notes, "run", json_pick(result, listed));
	return lease_write_notes(&slot->lease, slot->notes, err);
}

int slot_assign(struct slot *slot, struct client *monitor, const struct slot_holder *holder,
                struct error *err)
{
	AUTO_FREE char *name = mem_format("paddock-%u", slot->lease.slot);
	AUTO_DELEGATION struct delegation delegation = {0};
	TRY(delegation_find(holder->cgroup_parent, holder->waivable, &delegation, err));
	TRY(delegation_enter(&delegation, holder->waivable, client_pid(monitor), err));
	slot->has_waived = delegation.waived;
	struct reservation reservation = {
		.first_id = slot_id(slot, 0),
		.payload_id = holder->lends_uid ? CREDENTIALS_ROOTLESS_USER
	                                        : slot_id(slot, LEASE_PAYLOAD),
		.cgroup = {.name = name, .parent = delegation.parent, .waived = delegation.waived}};
	AUTO_LIST struct list cgroups = {0};
	AUTO_FREE char *borrowed = NULL;
	TRY(client_reserve(monitor, &reservation, &cgroups, &borrowed, err));
	cJSON *notes = slot->notes = cJSON_CreateObject();
	json_set_count(notes, "slot", slot->lease.slot);
	json_set_count(notes, "pid", (uint64_t)getpid());
	json_set_text(notes, "state_dir", holder->state_dir);
	json_set(notes, "cgroups", json_new_strings(&cgroups));
	if (borrowed)
		json_set_text(notes, "borrowed", borrowed);
	if (holder->is_pooled)
		json_set_flag(notes, "pooled", true);
	return write_notes(slot, holder->name, holder->result, err);
}

int slot_rename(struct slot *slot, const char *name, const cJSON *result, struct error *err)
{
	cJSON_DeleteItemFromObjectCaseSensitive(slot->notes, "pooled");
	return write_notes(slot, name, result, err);
}

void slot_free(struct slot *slot)
{
	json_release(&slot->notes);
}

static int clear_and_release(struct lease *lease, struct error *err)
{
	int result = sweep(lease, err);
	if (result < 0)
		lease_close(lease);
	else
		lease_release(lease);
	return result;
}

int slot_release(struct slot *slot, struct error *err)
{
	return slot->lease.fd < 0 ? 0 : clear_and_release(&slot->lease, err);
}

static int survey_one(unsigned number, const char *state_dir, struct slot_survey *survey,
                      struct error *err)
{
	struct lease lease = {.fd = -1, .slot = number};
	int result = lease_take(number, &lease, err);
	if (result != -EWOULDBLOCK) {
		TRY(result);
		TRY(result = clear_and_release(&lease, err));
		survey->swept += (unsigned)result;
		return 0;
	}
	AUTO_JSON cJSON *notes = NULL;
	TRY(lease_read_notes(&lease, &notes, err));
	if (strcmp(json_text(notes, "state_dir", ""), state_dir) == 0)
		cJSON_AddItemToArray(survey->live, mem_take(&notes));
	return 0;
}

int slot_survey(const char *state_dir, struct slot_survey *survey, struct error *err)
{
	AUTO_LIST struct list names = {0};
	*survey = (struct slot_survey){.live = cJSON_CreateArray()};
	if (file_list(AT_FDCWD, host_current()->lease_dir, &names) < 0 && errno != ENOENT)
		return error_system(err, "cannot read %s", host_current()->lease_dir);
	int failure = 0;
	for (size_t i = 0; i < names.count; i++) {
		char *end;
		unsigned number = (unsigned)strtoul(names.items[i], &end, 10);
		int result = *end ? 0 : survey_one(number, state_dir, survey, err);
		failure = result < 0 ? result : failure;
	}
	return failure;
}

void slot_survey_free(struct slot_survey *survey)
{
	json_release(&survey->live);
}
