/* The requests that begin and end a run: its cgroups, the seal, and the release. */
#include "base/fd.h"
#include "sandbox/container/container.h"
#include "supervisor/common/install.h"
#include "supervisor/monitor/children.h"

#include <unistd.h>

int serve_probe(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	bool has_landlock = false;
	err->code = -container_backend.probe(&has_landlock, err);
	pack_flag(&call->reply, &has_landlock);
	pack_outcome(&call->reply, err);
	return 0;
}

int serve_clear_cgroups(struct monitor *monitor UNUSED, struct call *call, struct error *err)
{
	return cgroup_remove(&call->request.words, call->request.text, err);
}

int serve_reserve(struct monitor *monitor, struct call *call, struct error *err)
{
	const struct reservation *reservation = &call->reservation;
	monitor->first_id = reservation->first_id;
	monitor->grant.payload_id = reservation->payload_id;
	monitor->grant.init_id = reservation->first_id + LEASE_INIT;
	TRY(cgroup_choose(&monitor->cgroup, &reservation->cgroup, err));
	pack_list(&call->reply, &monitor->cgroup.directories);
	pack_text(&call->reply, &monitor->cgroup.borrowed);
	monitor->phase = MONITOR_RESERVED;
	return 0;
}

int serve_make_cgroups(struct monitor *monitor, struct call *call, struct error *err)
{
	int oom_events = -1;
	TRY(cgroup_create(&monitor->cgroup, &call->limits, err));
	TRY(monitor->grant.init_program = install_open_program("paddock-init", err));
	TRY(cgroup_watch_oom(&monitor->cgroup, &oom_events, err));
	pack_fd(&call->reply, &oom_events);
	monitor->phase = MONITOR_PREPARING;
	return 0;
}

int serve_seal(struct monitor *monitor, struct call *call, struct error *err UNUSED)
{
	monitor->run = call->run;
	call->run = RUN_SPEC_NONE;
	monitor->phase = MONITOR_SEALED;
	return 0;
}

int serve_hear_claimer(struct monitor *monitor, struct call *call UNUSED, struct error *err)
{
	AUTO_PACK struct pack pack = {0};
	if (pack_receive(monitor->run.claimer, MONITOR_MAX_REQUEST_BYTES, &pack) < 0)
		return error_system(err, "the monitor cannot hear the claimer");
	run_spec_free(&monitor->run);
	exchange_run_spec(&pack, &monitor->run);
	return 0;
}

/* The lease ends before the result is written, so a caller who sees the result sees a clean host.
 * After a failure the lease's file stays, with its notes, for the next sweep. Before the seal the
 * front still has the lease, and ends it itself. */
int serve_release(struct monitor *monitor, struct call *call UNUSED, struct error *err)
{
	struct run_spec *run = &monitor->run;
	AUTO_CLOSE int lease = fd_take(&run->lease);
	/* A release before the seal must not open the requests that need the run's spec. */
	monitor->phase = lease >= 0 ? MONITOR_RELEASED : 0;
	for (enum sandbox_role role = 0; role < SANDBOX_ROLES; role++)
		sandbox_release(&monitor->sandboxes[role]);
	children_end_all(monitor);
	fd_close(&monitor->grant.downloads);
	for (enum destination destination = 0; destination < DESTINATIONS; destination++)
		delivery_close(&run->deliveries[destination]);
	if (lease >= 0 && unlink(run->socket_path) < 0 && errno != ENOENT)
		return error_system(err, "cannot remove %s", run->socket_path);
	TRY(cgroup_remove(&monitor->cgroup.directories, monitor->cgroup.borrowed, err));
	if (lease >= 0)
		unlink(run->lease_path);
	return 0;
}
