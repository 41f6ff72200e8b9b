/* paddock stop and paddock kill. Both return when the runs have ended. */
#include "base/fd.h"
#include "supervisor/caller.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/record/record.h"
#include "supervisor/run/control.h"
#include "supervisor/run/slot.h"
#include "supervisor/say.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

/* After this long a supervisor that was told to kill its run is killed itself. */
enum { KILL_PATIENCE_MS = 10000 };

static const struct option stop_options[] = {
	{"all", 'a', NULL, "Every run of this state directory"},
	{0},
};

struct target {
	int connection;
	int supervisor;
};

static int ask(const cJSON *notes, enum message_type type, struct target *target, struct error *err)
{
	*target = (struct target){control_connect((unsigned)json_count(notes, "slot"), err), -1};
	/* It has just ended, or has not yet started anything. */
	if (target->connection == -ENOENT || target->connection == -ECONNREFUSED)
		return 0;
	TRY(target->connection);
	struct ucred peer = {0};
	getsockopt(target->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
	/* The slot may have passed to another run since it was listed. */
	if (peer.pid && (uint64_t)peer.pid != json_count(notes, "pid")) {
		fd_close(&target->connection);
		return 0;
	}
	AUTO_FREE char *who = caller_describe(type == MESSAGE_KILL ? "kill" : "stop");
	message_post(target->connection, type, 0, who);
	/* In case somebody has suspended it. */
	target->supervisor = pidfd_open(peer.pid, 0);
	pidfd_send_signal(target->supervisor, SIGCONT, NULL, 0);
	return 0;
}

static void await_end(struct target *target, enum message_type type)
{
	if (target->connection >= 0 &&
	    fd_wait(target->connection, 0, type == MESSAGE_KILL ? KILL_PATIENCE_MS : -1) < 0)
		pidfd_send_signal(target->supervisor, SIGKILL, NULL, 0);
	/* The listener closes first, with any connection that it has not accepted. */
	if (target->supervisor >= 0)
		fd_wait(target->supervisor, POLLIN, KILL_PATIENCE_MS);
	fd_close(&target->connection);
	fd_close(&target->supervisor);
}

/* A run that has ended already is no error: the caller has what it wanted. */
static int check_not_running(const struct arguments *arguments, const char *state_dir,
                             const char *id)
{
	struct error err;
	if (record_check_id(id, &err) < 0)
		return say_error(&err);
	AUTO_JSON cJSON *result = record_read_result(state_dir, id);
	if (!show_is_visible(arguments, result))
		json_release(&result);
	if (result)
		say("run %s has already ended: %s", id, json_text(result, "reason", ""));
	else
		say("there is no run %s in %s; `paddock ps` lists the runs", id, state_dir);
	return result ? 0 : EXIT_REFUSED;
}

static int end_runs(const struct arguments *arguments, enum message_type type)
{
	struct error err;
	const struct list *ids = &arguments->operands;
	bool all = options_get(arguments, "all");
	if (all == (ids->count > 0)) {
		say("name the runs to end, or give --all; `paddock ps` lists them");
		return EXIT_REFUSED;
	}
	AUTO_FREE char *state_dir = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	if (record_state_dir(false, &state_dir, &err) < 0)
		return say_error(&err);
	if (slot_survey(state_dir, &survey, &err) < 0)
		say_error(&err);
	int status = 0;
	AUTO_LIST struct list asked = {0};
	AUTO_FREE struct target *targets = mem_alloc(LEASE_SLOTS * sizeof *targets);
	JSON_EACH (notes, survey.live) {
		const char *id = json_text(notes, "id", "");
		AUTO_JSON cJSON *running =
			arguments->only_of ? record_read_running(state_dir, id) : NULL;
		if ((!all && !list_has(ids, id)) || !show_is_visible(arguments, running))
			continue;
		if (ask(notes, type, &targets[asked.count], &err) < 0)
			status = say_error(&err);
		list_add(&asked, id);
	}
	for (size_t i = 0; i < asked.count; i++)
		await_end(&targets[i], type);
	for (size_t i = 0; i < ids->count; i++)
		if (!list_has(&asked, ids->items[i]))
			status |= check_not_running(arguments, state_dir, ids->items[i]);
	return status;
}

static int perform_stop(const struct arguments *arguments)
{
	return end_runs(arguments, MESSAGE_STOP);
}

static int perform_kill(const struct arguments *arguments)
{
	return end_runs(arguments, MESSAGE_KILL);
}

const struct command command_stop = {
	.name = "stop",
	.for_submitters = true,
	.usage = "ID...|--all",
	.summary = "End runs with TERM, and with KILL after their grace",
	.options = stop_options,
	.perform = perform_stop,
	.most_operands = SIZE_MAX,
};

const struct command command_kill = {
	.name = "kill",
	.for_submitters = true,
	.usage = "ID...|--all",
	.summary = "End runs at once",
	.options = stop_options,
	.perform = perform_kill,
	.most_operands = SIZE_MAX,
};
