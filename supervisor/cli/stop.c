/* paddock stop and paddock kill. Both return when the runs have ended. */
#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/control/rootless_runs.h"
#include "supervisor/control/slot.h"
#include "supervisor/control/socket.h"
#include "supervisor/control/stop_mark.h"
#include "supervisor/record/name.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

/* After this long a supervisor that was told to kill its run is killed itself. */
enum { KILL_TIMEOUT_MS = 10000 };

static const struct option stop_options[] = {
	{"all", 'a', NULL, "Stop every run of this state directory"},
	{0},
};

struct target {
	struct control_target run;
	int connection;
	int supervisor;
	bool is_one_of_all;
};

static void signal_front(const struct target *target, int number)
{
	struct lease_range range = {.first = host_current()->first_id};
	rootless_runs_signal(target->supervisor, lease_id(&range, target->run.slot, LEASE_FRONT),
	                     number);
}

static int ask(struct target *target, int type, struct error *err)
{
	fd_close(&target->connection);
	target->connection = control_open(target->run, err);
	/* It has just ended, or has not yet started anything. */
	if (target->connection == -ENOENT || target->connection == -ECONNREFUSED)
		return 0;
	TRY(target->connection);
	struct ucred peer = {0};
	getsockopt(target->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
	AUTO_FREE char *who = caller_describe(type == CONTROL_KILL ? "kill" : "stop");
	message_post(target->connection, type, target->is_one_of_all, who);
	/* In case somebody has suspended it. */
	fd_close(&target->supervisor);
	target->supervisor = pidfd_open(peer.pid, 0);
	signal_front(target, SIGCONT);
	return 0;
}

static int await_end(struct target *target, int type, struct error *err)
{
	int result = 0;
	uint64_t deadline_ms = clock_monotonic_ms() + KILL_TIMEOUT_MS;
	while (target->connection >= 0) {
		uint64_t now_ms = clock_monotonic_ms();
		bool is_overdue = type == CONTROL_KILL && now_ms >= deadline_ms;
		int wait_ms = type == CONTROL_KILL ? (int)(deadline_ms - now_ms) : -1;
		if (is_overdue || fd_wait(target->connection, 0, wait_ms) < 0) {
			signal_front(target, SIGKILL);
			break;
		}
		if (!control_outlives_hangup(target->supervisor))
			break;
		result = ask(target, type, err);
	}
	/* The listener closes first, with any connection that it has not accepted. */
	if (target->supervisor >= 0)
		fd_wait(target->supervisor, POLLIN, KILL_TIMEOUT_MS);
	fd_close(&target->connection);
	fd_close(&target->supervisor);
	return result;
}

/* The name of a live run that is another caller's and has the id `name`, or NULL. */
static const char *find_namesake(const struct slot_survey *survey, const char *name)
{
	JSON_EACH (notes, survey->live)
		if (strcmp(json_text(notes, "run.id", ""), name) == 0)
			return json_text(notes, "id", "");
	return NULL;
}

/* A run that has ended already is no error: the caller has what it wanted. */
static int check_not_running(const struct arguments *arguments, const char *state_dir,
                             const struct slot_survey *survey, const char *name)
{
	const char *namesake = arguments->only_of ? NULL : find_namesake(survey, name);
	if (namesake) {
		say("%s was not stopped: the run with that id that is under way is named %s", name,
		    namesake);
		return EXIT_REFUSED;
	}
	AUTO_JSON cJSON *result = record_read_result(state_dir, name);
	if (result && show_is_visible(arguments, result)) {
		say("run %s has already ended: %s", json_text(result, "id", ""),
		    json_text(result, "reason", ""));
		return 0;
	}
	say("there is no run %s in %s; `%s` lists the runs%s", name, state_dir,
	    show_ps_command(arguments),
	    host_current()->is_rootless ? ", and with sudo those of root" : "");
	return EXIT_REFUSED;
}

/* Goes on after a bad id, so that a mistake in one does not spare the other runs. */
static int resolve_names(const struct arguments *arguments, const char *state_dir,
                         struct list *names)
{
	struct error err;
	int status = 0;
	for (size_t i = 0; i < arguments->operands.count; i++) {
		AUTO_FREE char *name = NULL;
		if (name_resolve(state_dir, arguments->operands.items[i], (uid_t)arguments->only_of,
		                 &name, &err) < 0)
			status = say_error(&err);
		else
			list_add(names, name);
	}
	return status;
}

static int end_runs(const struct arguments *arguments, int type)
{
	struct error err;
	bool all = options_get(arguments, "all");
	if (all == (arguments->operands.count > 0)) {
		say("name the runs to end, or give --all; `%s` lists them",
		    show_ps_command(arguments));
		return EXIT_REFUSED;
	}
	int status =
		all && stop_mark_renew((uid_t)arguments->only_of, &err) < 0 ? say_error(&err) : 0;
	AUTO_FREE char *state_dir = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	if (record_state_dir(false, &state_dir, &err) < 0)
		return say_error(&err);
	if (slot_survey(state_dir, &survey, &err) < 0)
		status = say_error(&err);
	AUTO_LIST struct list names = {0};
	status |= resolve_names(arguments, state_dir, &names);
	AUTO_LIST struct list asked = {0};
	AUTO_FREE struct target *targets = mem_alloc(LEASE_SLOTS * sizeof *targets);
	JSON_EACH (notes, survey.live) {
		const char *name = json_text(notes, "id", "");
		if ((!all && !list_has(&names, name)) ||
		    !show_is_visible(arguments, json_get(notes, "run")))
			continue;
		targets[asked.count] = (struct target){control_target_of(notes), -1, -1, all};
		if (ask(&targets[asked.count], type, &err) < 0)
			status = say_error(&err);
		list_add(&asked, name);
	}
	for (size_t i = 0; i < asked.count; i++)
		if (await_end(&targets[i], type, &err) < 0)
			status = say_error(&err);
	for (size_t i = 0; i < names.count; i++)
		if (!list_has(&asked, names.items[i]))
			status |= check_not_running(arguments, state_dir, &survey, names.items[i]);
	return status;
}

/* `kill --all` ends the rootless runs that the state directory does not list. It only tells of them
 * if a user has named that directory, and so does `stop --all`, which is for routine use. */
static int deal_with_unlisted(int type)
{
	struct error err;
	bool is_user = host_current()->is_rootless;
	bool kills = type == CONTROL_KILL && !(is_user && getenv("PADDOCK_STATE_DIR"));
	int count = kills ? rootless_runs_kill(&err) : rootless_runs_count(&err);
	if (count <= 0)
		return count ? say_error(&err) : 0;
	AUTO_FREE char *runs =
		mem_format("%d rootless run%s of %s", count, count == 1 ? "" : "s",
	                   is_user ? "yours with another state directory" : "other users");
	if (kills)
		say("also killed %s", runs);
	else
		say("not stopped: %s; `%spaddock kill --all` ends those too", runs,
		    is_user ? "env -u PADDOCK_STATE_DIR " : "");
	return 0;
}

static int perform(const struct arguments *arguments, int type)
{
	int status = end_runs(arguments, type);
	if (!options_get(arguments, "all") || arguments->operands.count || arguments->only_of)
		return status;
	status |= deal_with_unlisted(type);
	if (host_current()->is_rootless)
		say("root's runs are untouched, and so are other users'; `sudo paddock kill --all` "
		    "ends them all");
	return status;
}

static int perform_stop(const struct arguments *arguments)
{
	return perform(arguments, CONTROL_STOP);
}

static int perform_kill(const struct arguments *arguments)
{
	return perform(arguments, CONTROL_KILL);
}

const struct command command_stop = {
	.name = "stop",
	.usage = "ID...|--all",
	.summary = "Stop runs with SIGTERM, and with SIGKILL after the grace period",
	.options = stop_options,
	.perform = perform_stop,
	.max_operands = SIZE_MAX,
	.for_submitters = true,
};

const struct command command_kill = {
	.name = "kill",
	.usage = "ID...|--all",
	.summary = "Stop runs at once: the emergency stop",
	.options = stop_options,
	.perform = perform_kill,
	.max_operands = SIZE_MAX,
	.for_submitters = true,
};
