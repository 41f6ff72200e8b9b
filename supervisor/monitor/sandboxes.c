/* The requests that pass a call on to a sandbox's backend. */
#include "sandbox/container/container.h"
#include "supervisor/monitor/children.h"

#include <sys/socket.h>

/* When each role's sandbox may be created, and when started. So the payload starts only once the
 * front has given up root. */
static const struct {
	enum monitor_phase created, started;
} turns[SANDBOX_ROLES] = {
	[ROLE_PAYLOAD] = {MONITOR_PREPARING, MONITOR_SEALED},
	[ROLE_TASK] = {MONITOR_PREPARING, MONITOR_PREPARING},
	[ROLE_VALIDATOR] = {MONITOR_STARTED, MONITOR_STARTED},
	[ROLE_CHECK] = {MONITOR_STARTED, MONITOR_STARTED},
	[ROLE_JOB_CHECK] = {MONITOR_STARTED, MONITOR_STARTED},
};

static int refuse(struct error *err)
{
	return error_set(err, EPERM, "the monitor has no such sandbox now");
}

int serve_define(struct monitor *monitor, struct call *call, struct error *err)
{
	enum sandbox_role role = call->request.subject;
	if (monitor->sandboxes[role])
		return refuse(err);
	sandbox_spec_free(&monitor->specs[role]);
	monitor->specs[role] = call->spec;
	call->spec = (struct sandbox_spec){0};
	return 0;
}

int serve_create(struct monitor *monitor, struct call *call, struct error *err)
{
	enum sandbox_role role = call->request.subject;
	AUTO_LIST struct list notes = {0};
	if (!(monitor->phase & turns[role].created) || monitor->sandboxes[role] ||
	    !monitor->specs[role].workdir)
		return refuse(err);
	TRY(container_backend.create(&monitor->specs[role], &monitor->grant,
	                             &monitor->sandboxes[role], &notes, err));
	pack_list(&call->reply, &notes);
	return 0;
}

static int reply_with(struct call *call, int fd)
{
	pack_fd(&call->reply, &fd);
	return fd;
}

int serve_open_places(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	int places[] = SCRATCH_PLACES_NONE;
	int result = call->sandbox->ops->open_places(call->sandbox, places, err);
	for (size_t i = 0; i < COUNT_OF(places); i++)
		reply_with(call, places[i]);
	return result;
}

int serve_open_streams(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	int ends[] = {-1, -1, -1};
	int result =
		call->sandbox->ops->open_streams(call->sandbox, call->request.value, ends, err);
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		reply_with(call, ends[i]);
	return result;
}

static struct sandbox_command read_command(const struct call *call)
{
	const struct monitor_request *request = &call->request;
	bool joins = call->type == MONITOR_EXEC;
	return (struct sandbox_command){
		.words = &request->words,
		.input = joins ? NULL : request->text,
		.number = request->number,
		.workdir = joins ? request->text : NULL,
		.variables = &request->variables,
		.is_first_victim = request->value & COMMAND_IS_FIRST_VICTIM,
		.reports_programs = request->value & COMMAND_REPORTS_PROGRAMS,
		.reports_denials = request->value & COMMAND_REPORTS_DENIALS,
	};
}

int serve_start(struct monitor *monitor, struct call *call, struct error *err)
{
	struct sandbox_command command = read_command(call);
	if (!(monitor->phase & turns[call->request.subject].started) ||
	    monitor->specs[call->request.subject].is_open != !command.words->count)
		return refuse(err);
	if (call->request.subject == ROLE_PAYLOAD)
		monitor->phase = MONITOR_RUNNING;
	struct child init = CHILD_NONE;
	struct listeners listeners = {0};
	int result = call->sandbox->ops->start(call->sandbox, &command, &init, &listeners, err);
	exchange_child(&call->reply, &init);
	exchange_listeners(&call->reply, &listeners);
	mem_release(&listeners.items);
	return result;
}

int serve_exec(struct monitor *monitor, struct call *call, struct error *err)
{
	struct sandbox_command command = read_command(call);
	struct child child = CHILD_NONE;
	struct tracked_child *entry = children_make_room(monitor, err);
	if (!entry)
		return error_result(err);
	TRY(call->sandbox->ops->exec(call->sandbox, &command, &child, err));
	*entry = (struct tracked_child){child.pid, CHILD_JOINER};
	exchange_child(&call->reply, &child);
	return 0;
}

int serve_ran_out_of_memory(struct monitor *monitor UNUSED, struct call *call,
                            struct error *err UNUSED)
{
	bool has = call->sandbox->ops->ran_out_of_memory(call->sandbox, call->request.number);
	pack_flag(&call->reply, &has);
	return 0;
}

int serve_end_command(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	return call->sandbox->ops->end_command(call->sandbox, call->request.number, err);
}

/* Through its views, a collector can fill each of the payload's places, and the stage. */
int serve_open_view(struct monitor *monitor, struct call *call, struct error *err)
{
	const struct root *root = &monitor->specs[ROLE_PAYLOAD].root;
	uint64_t room = root_find(root, ROOT_DOWNLOADS)->capacity;
	for (size_t i = 0; i < root->count; i++)
		room += root->steps[i].capacity;
	TRY(children_allow_once(monitor, "views", room, err));
	return reply_with(call,
	                  call->sandbox->ops->open_view(call->sandbox, call->request.value, err));
}

int serve_signal(struct monitor *monitor UNUSED, struct call *call, struct error *err UNUSED)
{
	call->sandbox->ops->signal(call->sandbox, (int)call->request.value);
	return 0;
}

int serve_freeze(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	return call->sandbox->ops->freeze(call->sandbox, call->request.value, err);
}

int serve_connect(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	int family = call->request.value ? AF_INET6 : AF_INET;
	return reply_with(call, call->sandbox->ops->connect(call->sandbox, family, err));
}

int serve_usage(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	struct resource_usage usage;
	TRY(call->sandbox->ops->usage(call->sandbox, &usage, err));
	PACK(&call->reply, usage);
	return 0;
}

int serve_wait(struct monitor *monitor, struct call *call, struct error *err UNUSED)
{
	struct child_end end = call->sandbox->ops->wait(call->sandbox);
	if (call->request.subject == ROLE_PAYLOAD && monitor->phase == MONITOR_RUNNING)
		monitor->phase = MONITOR_COLLECTING;
	exchange_child_end(&call->reply, &end);
	return 0;
}

int serve_destroy(struct monitor *monitor, struct call *call, struct error *err UNUSED)
{
	sandbox_release(&monitor->sandboxes[call->request.subject]);
	return 0;
}
