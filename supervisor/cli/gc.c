#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/common/partial.h"
#include "supervisor/control/slot.h"
#include "supervisor/image/sweep.h"
#include "supervisor/record/prune.h"
#include "supervisor/record/record.h"

#include <fcntl.h>
#include <stdio.h>

static const struct option gc_options[] = {
	{"older-than", 0, "TIME", "Also remove the records of runs that ended this long ago"},
	{0},
};

/* A reboot takes the leases with it, and leaves the records open. */
static int sweep_records(const char *state_dir, unsigned *swept, struct error *err)
{
	AUTO_FREE char *runs = path_join(state_dir, "runs");
	AUTO_LIST struct list ids = {0};
	if (file_list(AT_FDCWD, runs, &ids) < 0 && errno != ENOENT)
		return error_system(err, "cannot read %s", runs);
	for (size_t i = 0; i < ids.count; i++) {
		int result = record_sweep(state_dir, ids.items[i], err);
		TRY(result);
		*swept += (unsigned)result;
	}
	return 0;
}

/* A pull that is under way has cleared the store's work folder itself. */
static int sweep_images(const char *state_dir, struct error *err)
{
	AUTO_STORE struct store store = STORE_NONE;
	TRY(store_open(&store, state_dir, false, err));
	int locked = store.dir < 0 ? -EWOULDBLOCK : store_lock(&store, err);
	if (locked < 0)
		return locked == -EWOULDBLOCK ? 0 : locked;
	int removed = sweep_store(&store, err);
	if (removed > 0)
		printf("removed %d image%s that had no name\n", removed, removed == 1 ? "" : "s");
	return removed;
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	const char *age = options_get(arguments, "older-than");
	uint64_t age_ms = UINT64_MAX, limit;
	if (age && !units_parse_time(age, &age_ms)) {
		say("--older-than: \"%.80s\" is not a time; write it like 12h or 30d", age);
		return EXIT_REFUSED;
	}
	AUTO_FREE char *state_dir = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	if (prune_read_limit(&limit, &err) < 0 || record_state_dir(false, &state_dir, &err) < 0)
		return say_error(&err);
	int status = slot_survey(state_dir, &survey, &err) < 0 ? say_error(&err) : 0;
	partial_sweep();
	waiting_sweep(state_dir);
	if (sweep_records(state_dir, &survey.swept, &err) < 0)
		status = say_error(&err);
	printf("cleared %u crashed run%s\n", survey.swept, survey.swept == 1 ? "" : "s");
	if (sweep_images(state_dir, &err) < 0)
		status = say_error(&err);
	int removed = prune_records(state_dir, age_ms, limit, &err);
	if (removed < 0)
		return say_error(&err);
	if (removed || age)
		printf("removed %d record%s\n", removed, removed == 1 ? "" : "s");
	return status;
}

const struct command command_gc = {
	.name = "gc",
	.usage = "[--older-than TIME]",
	.summary = "Clean up after crashed runs, and remove old records and unused images",
	.options = gc_options,
	.perform = perform,
};
