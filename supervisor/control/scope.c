#include "supervisor/control/scope.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/caller/mode.h"
#include "supervisor/caller/user_command.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TIMEOUT_MS = 30000 };

static char *bus_path(void)
{
	return mem_format("/run/user/%u/bus", mode_user());
}

bool scope_has_bus(void)
{
	AUTO_FREE char *path = bus_path();
	return file_exists(AT_FDCWD, path);
}

/* A signature follows each name of a property, and a count starts each array. */
static struct list make_request(const char *unit, pid_t monitor)
{
	AUTO_FREE char *bus = bus_path();
	AUTO_FREE char *line = mem_format(
		"busctl --quiet --address=unix:path=%s call org.freedesktop.systemd1 "
		"/org/freedesktop/systemd1 "
		"org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) %s fail "
		"3 Delegate b true CollectMode s inactive-or-failed PIDs au 2 %d %d 0",
		bus, unit, getpid(), monitor);
	return list_split(line, " ");
}

static int ask(const char *unit, pid_t monitor, struct error *err)
{
	AUTO_LIST struct list words = make_request(unit, monitor);
	AUTO_HOST_COMMAND struct host_command command = {0};
	AUTO_CLOSE int errors = fd_from_memory("", 0);
	struct child busctl = CHILD_NONE;
	TRY(user_command_prepare(&words, NULL, &command, err));
	TRY(host_command_start(&command, errors, errors, &busctl, err));
	fd_wait(busctl.pidfd, POLLIN, TIMEOUT_MS);
	if (host_command_finish(&busctl) == 0)
		return 0;
	char said[512] = "";
	bool has_said = pread(errors, said, sizeof said - 1, 0) > 0;
	said[strcspn(said, "\n")] = '\0';
	return error_set(err, EIO, "%s", has_said ? said : "it does not answer");
}

static bool is_in(pid_t pid, const char *unit)
{
	AUTO_FREE char *path = mem_format("/proc/%d/cgroup", pid);
	AUTO_BUFFER struct buffer text = {0};
	return file_read(AT_FDCWD, path, MIB, &text) == 0 && strstr(buffer_text(&text), unit);
}

/* The manager answers first, and moves the processes afterwards. */
static int await_move(const char *unit, pid_t monitor, struct error *err)
{
	uint64_t deadline_ms = clock_monotonic_ms() + TIMEOUT_MS;
	while (!is_in(getpid(), unit) || !is_in(monitor, unit)) {
		if (clock_monotonic_ms() > deadline_ms)
			return error_set(err, ETIMEDOUT, "it has not moved Paddock there");
		clock_sleep_ms(1);
	}
	return 0;
}

int scope_enter(pid_t monitor, struct error *err)
{
	AUTO_FREE char *unit = mem_format("paddock-%d-%08x.scope", getpid(), arc4random());
	if (ask(unit, monitor, err) == 0 && await_move(unit, monitor, err) == 0)
		return 0;
	error_prepend(err, "your systemd manager gives the run no scope");
	return error_remedy(
		err, "see `journalctl --user -e`, or name a delegated cgroup with --cgroup-parent");
}
