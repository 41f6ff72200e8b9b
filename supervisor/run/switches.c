#include "supervisor/run/switches.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "supervisor/caller.h"
#include "supervisor/run/control.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/requests.h"
#include "supervisor/run/watch.h"

#include <fcntl.h>
#include <string.h>

static bool has_appeared(const struct switches *switches, enum stop_place place)
{
	return switches->files[place] && file_exists(AT_FDCWD, switches->files[place]);
}

/* dnotify, because root has too few inotify instances to give one to each run. */
static int watch_for_file(struct switches *switches, enum stop_place place, const char *base,
                          const char *name, struct error *err)
{
	const char *path = switches->files[place] = caller_path(base, name);
	AUTO_FREE char *folder = path_parent(path);
	switches->folders[place] = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (switches->folders[place] < 0 ||
	    fcntl(switches->folders[place], F_NOTIFY, DN_CREATE | DN_RENAME | DN_MULTISHOT) < 0)
		return error_system(err, "cannot watch for the stop file %s", path);
	if (has_appeared(switches, place))
		return error_set(err, EEXIST, "the stop file %s exists; remove it to allow runs",
		                 path);
	return 0;
}

int switches_listen(struct run *run, struct error *err)
{
	TRY(run->switches.control = control_listen(run->slot.lease.slot, err));
	return 0;
}

int switches_open(struct run *run, struct error *err)
{
	struct switches *switches = &run->switches;
	TRY(watch_for_file(switches, STOP_ALL, run->state_dir, RECORD_STOP_FILE, err));
	if (run->request->stop_file) {
		AUTO_FREE char *base = caller_directory();
		TRY(watch_for_file(switches, STOP_OWN, base, run->request->stop_file, err));
	}
	int callers = run->request->tied ? caller_open_ancestors(switches->callers, err) : 0;
	TRY(callers);
	switches->caller_count = (size_t)callers;
	struct stop_mark mark = stop_mark_read((uid_t)json_count(run->result, RESULT_SUBMITTER));
	if (strcmp(mark.text, run->request->stop_mark.text) == 0)
		return 0;
	run->ending = (struct ending){REASON_STOPPED, EXIT_SIGNAL_BASE + SIGTERM,
	                              "every run was told to stop while this one was starting"};
	return error_set(err, ECANCELED, "the run was stopped");
}

void switches_look_for_files(struct run *run)
{
	for (enum stop_place place = 0; place < STOP_PLACES; place++)
		if (has_appeared(&run->switches, place))
			loop_stop(run, SIGTERM, REASON_STOPPED, EXIT_SIGNAL_BASE + SIGTERM,
			          "stopped by the file %s", run->switches.files[place]);
}

static void on_caller_gone(struct run *run)
{
	for (size_t i = 0; i < run->switches.caller_count; i++)
		watch_forget(run, run->switches.callers[i]);
	loop_stop(run, SIGTERM, REASON_STOPPED, EXIT_SIGNAL_BASE + SIGTERM,
	          "stopped because its caller has ended");
}

int switches_watch(struct run *run, struct error *err)
{
	for (size_t i = 0; i < run->switches.caller_count; i++)
		TRY(watch_fd(run, run->switches.callers[i], on_caller_gone, err));
	return watch_fd(run, run->switches.control, requests_take, err);
}

void switches_close(struct switches *switches)
{
	fd_close(&switches->control);
	while (switches->caller_count)
		fd_close(&switches->callers[--switches->caller_count]);
	for (enum stop_place place = 0; place < STOP_PLACES; place++) {
		fd_close(&switches->folders[place]);
		mem_release(&switches->files[place]);
	}
}
