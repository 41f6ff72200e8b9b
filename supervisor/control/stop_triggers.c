#include "supervisor/control/stop_triggers.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "supervisor/caller.h"
#include "supervisor/control/server.h"
#include "supervisor/control/socket.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

#include <fcntl.h>
#include <string.h>

static bool has_appeared(const struct stop_triggers *stop_triggers, enum stop_place place)
{
	return stop_triggers->files[place] && file_exists(AT_FDCWD, stop_triggers->files[place]);
}

/* dnotify, because root has too few inotify instances to give one to each run. */
static int watch_for_file(struct stop_triggers *stop_triggers, enum stop_place place,
                          const char *base, const char *name, struct error *err)
{
	const char *path = stop_triggers->files[place] = caller_path(base, name);
	AUTO_FREE char *folder = path_parent(path);
	stop_triggers->folders[place] = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (stop_triggers->folders[place] < 0 || fcntl(stop_triggers->folders[place], F_NOTIFY,
	                                               DN_CREATE | DN_RENAME | DN_MULTISHOT) < 0)
		return error_system(err, "cannot watch for the stop file %s", path);
	if (has_appeared(stop_triggers, place))
		return error_set(err, EEXIST, "the stop file %s exists; remove it to allow runs",
		                 path);
	return 0;
}

int stop_triggers_listen(struct run *run, struct error *err)
{
	TRY(run->stop_triggers.control = control_listen(run->slot.lease.slot, err));
	return 0;
}

int stop_triggers_open(struct run *run, struct error *err)
{
	struct stop_triggers *stop_triggers = &run->stop_triggers;
	TRY(watch_for_file(stop_triggers, STOP_ALL, run->state_dir, RECORD_STOP_FILE, err));
	if (run->options->stop_file) {
		AUTO_FREE char *base = caller_directory();
		TRY(watch_for_file(stop_triggers, STOP_OWN, base, run->options->stop_file, err));
	}
	int callers = run->options->tied ? caller_open_ancestors(stop_triggers->callers, err) : 0;
	TRY(callers);
	stop_triggers->caller_count = (size_t)callers;
	struct stop_mark mark = stop_mark_read((uid_t)json_count(run->result, RESULT_SUBMITTER));
	if (strcmp(mark.text, run->options->stop_mark.text) == 0)
		return 0;
	run->ending = (struct ending){REASON_STOPPED, EXIT_SIGNAL_BASE + SIGTERM,
	                              "every run was told to stop while this one was starting"};
	return error_set(err, ECANCELED, "the run was stopped");
}

void stop_triggers_look_for_files(struct run *run)
{
	for (enum stop_place place = 0; place < STOP_PLACES; place++)
		if (has_appeared(&run->stop_triggers, place))
			loop_stop(run, SIGTERM, REASON_STOPPED, EXIT_SIGNAL_BASE + SIGTERM,
			          "stopped by the file %s", run->stop_triggers.files[place]);
}

static void on_caller_gone(struct run *run)
{
	for (size_t i = 0; i < run->stop_triggers.caller_count; i++)
		watch_forget(run, run->stop_triggers.callers[i]);
	loop_stop(run, SIGTERM, REASON_STOPPED, EXIT_SIGNAL_BASE + SIGTERM,
	          "stopped because its caller has ended");
}

int stop_triggers_watch(struct run *run, struct error *err)
{
	for (size_t i = 0; i < run->stop_triggers.caller_count; i++)
		TRY(watch_fd(run, run->stop_triggers.callers[i], on_caller_gone, err));
	return watch_fd(run, run->stop_triggers.control, requests_take, err);
}

void stop_triggers_close(struct stop_triggers *stop_triggers)
{
	fd_close(&stop_triggers->control);
	while (stop_triggers->caller_count)
		fd_close(&stop_triggers->callers[--stop_triggers->caller_count]);
	for (enum stop_place place = 0; place < STOP_PLACES; place++) {
		fd_close(&stop_triggers->folders[place]);
		mem_release(&stop_triggers->files[place]);
	}
}
