#include "supervisor/monitor/requests.h"

#include "base/fd.h"
#include "supervisor/common/record_files.h"

#include <limits.h>
#include <signal.h>

enum {
	UNSEALED = MONITOR_NEW | MONITOR_RESERVED | MONITOR_PREPARING,
	/* The cgroups exist. */
	ACTIVE = MONITOR_PREPARING | MONITOR_SEALED | MONITOR_RUNNING | MONITOR_COLLECTING,
	/* The front is not root, and the run has its cgroups. */
	UNPRIVILEGED = ACTIVE & ~MONITOR_PREPARING,
};

/* No run has more files than this, with those for debugging. */
enum { MAX_OUTPUTS = 250000 };

#define ANY UINT_MAX

static const struct rule {
	monitor_handler *serve;
	unsigned phases;
	/* How often it may come. */
	unsigned times;
	/* Its `subject` and its `value` are below these, or 0. */
	uint32_t subjects, values;
} rules[MONITOR_REQUEST_TYPES] = {
	[MONITOR_PROBE] = {serve_probe, MONITOR_NEW, 1},
	[MONITOR_CLEAR_CGROUPS] = {serve_clear_cgroups, MONITOR_NEW, 1},
	[MONITOR_RESERVE] = {serve_reserve, MONITOR_NEW, 1},
	[MONITOR_MAKE_CGROUPS] = {serve_make_cgroups, MONITOR_RESERVED, 1},
	[MONITOR_DEFINE] = {serve_define, MONITOR_PREPARING, ANY, SANDBOX_ROLES},
	[MONITOR_SEAL] = {serve_seal, MONITOR_PREPARING, 1},
	[MONITOR_HEAR_CLAIMER] = {serve_hear_claimer, MONITOR_STARTED, 1},

	[MONITOR_CREATE] = {serve_create, MONITOR_PREPARING | MONITOR_STARTED, ANY, SANDBOX_ROLES},
	[MONITOR_OPEN_PLACES] = {serve_open_places, MONITOR_PREPARING, ANY, SANDBOX_ROLES},
	[MONITOR_OPEN_STREAMS] = {serve_open_streams, ACTIVE, ANY, SANDBOX_ROLES, STREAM_KINDS},
	[MONITOR_START] = {serve_start, ACTIVE, ANY, SANDBOX_ROLES, ANY},
	[MONITOR_EXEC] = {serve_exec, MONITOR_RUNNING, ANY, 0, ANY},
	[MONITOR_RAN_OUT_OF_MEMORY] = {serve_ran_out_of_memory, MONITOR_STARTED, ANY},
	[MONITOR_END_COMMAND] = {serve_end_command, MONITOR_STARTED, ANY},
	[MONITOR_OPEN_VIEW] = {serve_open_view, MONITOR_STARTED, ANY, 0, SANDBOX_VIEWS},
	[MONITOR_SIGNAL] = {serve_signal, ACTIVE, ANY, SANDBOX_ROLES, NSIG},
	[MONITOR_FREEZE] = {serve_freeze, MONITOR_RUNNING, ANY, 0, 2},
	[MONITOR_CONNECT] = {serve_connect, MONITOR_RUNNING, ANY, 0, 2},
	[MONITOR_USAGE] = {serve_usage, ACTIVE, ANY},
	[MONITOR_WAIT] = {serve_wait, ACTIVE & ~MONITOR_SEALED, ANY, SANDBOX_ROLES},
	[MONITOR_DESTROY] = {serve_destroy, ACTIVE, ANY, SANDBOX_ROLES},

	[MONITOR_START_GATE] = {serve_start_helper, ACTIVE, 1},
	[MONITOR_START_RECORDER] = {serve_start_helper, MONITOR_SEALED | MONITOR_RUNNING, ANY},
	[MONITOR_START_COLLECTOR] = {serve_start_helper, MONITOR_STARTED, ANY},
	[MONITOR_START_RELAY] = {serve_start_helper, MONITOR_RUNNING, 1},
	[MONITOR_START_CAMERA] = {serve_start_helper, MONITOR_RUNNING, 1},
	[MONITOR_START_VM] = {serve_start_helper, ACTIVE, ANY},
	[MONITOR_START_HOOK] = {serve_start_hook, MONITOR_RUNNING, ANY, HOOKS},
	[MONITOR_SIGNAL_CHILD] = {serve_signal_child, ACTIVE, ANY, ANY, NSIG},
	[MONITOR_REAP_CHILD] = {serve_reap_child, ACTIVE, ANY, ANY},

	[MONITOR_FIND_STOP_FILE] = {serve_find_stop_file, UNPRIVILEGED, ANY, STOP_FILES},
	[MONITOR_CREATE_OUTPUT] = {serve_create_output, MONITOR_COLLECTING, MAX_OUTPUTS,
                                   DESTINATIONS},
	[MONITOR_COMMIT] = {serve_commit, MONITOR_COLLECTING, DESTINATIONS, DESTINATIONS},
	[MONITOR_CHANGE_RECORD] = {serve_change_record, UNPRIVILEGED | MONITOR_RELEASED, ANY,
                                   RECORD_FILES, 2},
	[MONITOR_RELEASE] = {serve_release, UNSEALED | ACTIVE, 1},
	[MONITOR_WRITE_CALLER_FILE] = {serve_write_caller_file, MONITOR_RELEASED, CALLER_FILES,
                                       CALLER_FILES},
	[MONITOR_PRUNE] = {serve_prune, MONITOR_RELEASED, 1},
};

static bool is_below(uint32_t number, uint32_t bound)
{
	return number == 0 || number < bound;
}

static void read_rest(struct pack *pack, struct call *call)
{
	if (call->type == MONITOR_RESERVE)
		exchange_reservation(pack, &call->reservation);
	else if (call->type == MONITOR_MAKE_CGROUPS)
		PACK(pack, call->limits);
	else if (call->type == MONITOR_DEFINE)
		sandbox_spec_pack(pack, &call->spec);
	else if (call->type == MONITOR_SEAL)
		exchange_run_spec(pack, &call->run);
}

monitor_handler *requests_read(struct monitor *monitor, struct pack *pack, struct call *call)
{
	*call = (struct call){.run = RUN_SPEC_NONE};
	PACK(pack, call->type);
	if (call->type >= MONITOR_REQUEST_TYPES)
		return NULL;
	/* The phase comes first, so that nothing is unpacked that is not allowed now. */
	const struct rule *rule = &rules[call->type];
	if (!(rule->phases & monitor->phase) ||
	    (rule->times != ANY && ++monitor->served[call->type] > rule->times))
		return NULL;
	exchange_request(pack, &call->request);
	read_rest(pack, call);
	bool is_valid = pack_is_finished(pack) && is_below(call->request.subject, rule->subjects) &&
	                is_below(call->request.value, rule->values);
	return is_valid ? rule->serve : NULL;
}

void requests_free(struct call *call)
{
	for (size_t i = 0; i < call->request.fd_count; i++)
		fd_close(&call->request.fds[i]);
	mem_release(&call->request.text);
	list_free(&call->request.words);
	list_free(&call->request.variables);
	mem_release(&call->reservation.cgroup.name);
	mem_release(&call->reservation.cgroup.parent);
	mem_release(&call->reservation.cgroup.waived);
	sandbox_spec_free(&call->spec);
	run_spec_free(&call->run);
	for (size_t i = 0; i < call->reply.fd_count; i++)
		fd_close(&call->reply.fds[i]);
	pack_free(&call->reply);
}
