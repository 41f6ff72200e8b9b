#include "supervisor/monitor/children.h"
#include "supervisor/monitor/requests.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int send_failure(struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	err->code = -error_result(err);
	pack_outcome(&reply, err);
	return pack_send(MONITOR_CHANNEL, &reply);
}

/* Returns whether the monitor may go on. */
static bool serve_one(struct monitor *monitor)
{
	struct error err;
	AUTO_PACK struct pack pack = {0};
	if (pack_receive(MONITOR_CHANNEL, MONITOR_MAX_REQUEST_BYTES, &pack) < 0) {
		error_fill(&err, 0, "the monitor cannot read a request");
		return send_failure(&err) == 0 && err.code == EMFILE;
	}
	AUTO(requests_free) struct call call;
	monitor_handler *serve = requests_read(monitor, &pack, &call);
	if (!serve) {
		error_fill(&err, EPERM, "the monitor got request %u out of turn, or malformed",
		           call.type);
		send_failure(&err);
		return false;
	}
	if (call.type >= MONITOR_OPEN_PLACES && call.type <= MONITOR_WAIT &&
	    !(call.sandbox = monitor->sandboxes[call.request.subject])) {
		error_fill(&err, EPERM, "the monitor has no such sandbox now");
		return send_failure(&err) == 0;
	}
	pack_outcome(&call.reply, &(struct error){0});
	if (serve(monitor, &call, &err) < 0)
		return send_failure(&err) == 0;
	return pack_send(MONITOR_CHANNEL, &call.reply) == 0;
}

/* A rootless monitor is given its runtime folder. */
int main(int argc, char **argv)
{
	if (argc > 1)
		host_become_rootless(argv[1], NULL);
	struct monitor monitor = {
		.phase = MONITOR_NEW,
		.grant = {.cgroup = &monitor.cgroup, .init_program = -1, .downloads = -1},
		.run = RUN_SPEC_NONE};
	signal(SIGCHLD, SIG_DFL);
	if (fcntl(MONITOR_CHANNEL, F_SETFD, FD_CLOEXEC) < 0)
		return EXIT_REFUSED;
	while (serve_one(&monitor))
		continue;
	children_end_hooks(&monitor);
	_exit(0);
}
