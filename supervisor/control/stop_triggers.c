#include "supervisor/control/stop_triggers.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

struct stop_triggers {
	const struct run_context *context;
	/* Each stop file, and the directory in which it would appear. */
	char **files;
	int folders[STOP_FILES];
	/* The processes whose end stops the run. */
	int callers[CALLER_MAX_ANCESTORS + 1];
	size_t caller_count;
};

/* Once the front has no root, it may be unable to look. */
static bool has_appeared(const struct stop_triggers *triggers, enum stop_file which)
{
	struct client *monitor = triggers->context->monitor;
	AUTO_PACK struct pack reply = {0};
	bool exists = false;
	if (!triggers->files[which])
		return false;
	if (!client_is_sealed(monitor))
		return file_exists(AT_FDCWD, triggers->files[which]);
	struct monitor_request request = {.subject = which};
	if (client_ask(monitor, MONITOR_FIND_STOP_FILE, request, &reply, &(struct error){0}) == 0)
		pack_flag(&reply, &exists);
	return exists;
}

/* dnotify, because root has too few inotify instances to give one to each run. */
static int watch_for_file(struct stop_triggers *triggers, enum stop_file which, const char *base,
                          const char *name, struct error *err)
{
	const char *path = triggers->files[which] = caller_path(base, name);
	AUTO_FREE char *folder = path_parent(path);
	triggers->folders[which] = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (triggers->folders[which] < 0 ||
	    fcntl(triggers->folders[which], F_NOTIFY, DN_CREATE | DN_RENAME | DN_MULTISHOT) < 0)
		return error_system(err, "cannot watch for the stop file %s", path);
	if (has_appeared(triggers, which))
		return error_set(err, EEXIST, "the stop file %s exists; remove it to allow runs",
		                 path);
	return 0;
}

static void on_caller_gone(void *owner, int pidfd)
{
	const struct stop_triggers *triggers = owner;
	loop_forget(triggers->context->loop, pidfd);
	sink_stop(triggers->context->sink, REASON_STOPPED, "stopped because its caller has ended");
}

static int add_caller(struct stop_triggers *triggers, const char *text, struct error *err)
{
	double pid;
	if (!units_parse_number(text, &pid) || pid > INT_MAX || pid != (int)pid)
		return error_invalid(err, "--die-with: \"%.80s\" is not the id of a process", text);
	int pidfd = pidfd_open((pid_t)pid, 0);
	if (pidfd < 0)
		return error_system(err, "--die-with: cannot watch process %s", text);
	triggers->callers[triggers->caller_count++] = pidfd;
	return 0;
}

static int watch_callers(struct stop_triggers *triggers, struct error *err)
{
	const struct run_options *options = triggers->context->options;
	int count = options->tied ? caller_open_ancestors(triggers->callers, err) : 0;
	TRY(count);
	triggers->caller_count = (size_t)count;
	if (options->dies_with)
		TRY(add_caller(triggers, options->dies_with, err));
	for (size_t i = 0; i < triggers->caller_count; i++)
		TRY(loop_watch(triggers->context->loop, triggers->callers[i], on_caller_gone,
		               triggers, err));
	return 0;
}

int stop_triggers_watch(struct stop_triggers *triggers, char *files[STOP_FILES], struct error *err)
{
	const struct run_context *context = triggers->context;
	const struct run_options *options = context->options;
	triggers->files = files;
	TRY(watch_for_file(triggers, STOP_FILE_OF_ALL, context->state_dir, RECORD_STOP_FILE, err));
	if (options->stop_file) {
		AUTO_FREE char *base = caller_directory();
		TRY(watch_for_file(triggers, STOP_FILE_OF_RUN, base, options->stop_file, err));
	}
	TRY(watch_callers(triggers, err));
	return stop_triggers_check_mark(context, err);
}

int stop_triggers_follow_uid(struct stop_triggers *triggers, struct error *err)
{
	if (!host_current()->is_rootless)
		return 0;
	for (enum stop_file which = 0; which < STOP_FILES; which++)
		if (triggers->folders[which] >= 0 &&
		    fcntl(triggers->folders[which], F_SETOWN, getpid()) < 0)
			return error_system(err, "cannot watch for the stop file %s",
			                    triggers->files[which]);
	stop_triggers_look_for_files(triggers);
	return 0;
}

static void stop_as_one_of_all(const struct run_context *context, const char *detail)
{
	sink_request(
		context->sink,
		&(struct cause){.reason = REASON_STOPPED, .is_for_all = true, .detail = detail});
}

int stop_triggers_check_mark(const struct run_context *context, struct error *err)
{
	const struct run_options *options = context->options;
	struct stop_mark mark = stop_mark_read(options->submitter ? options->submitter->uid : 0);
	if (strcmp(mark.text, options->stop_mark.text) == 0)
		return 0;
	stop_as_one_of_all(context, "every run was told to stop while this one was starting");
	return error_set(err, ECANCELED, "the run was stopped");
}

void stop_triggers_look_for_files(struct stop_triggers *triggers)
{
	for (enum stop_file which = 0; triggers->files && which < STOP_FILES; which++)
		if (has_appeared(triggers, which)) {
			AUTO_FREE char *detail =
				mem_format("stopped by the file %s", triggers->files[which]);
			stop_as_one_of_all(triggers->context, detail);
		}
}

struct stop_triggers *stop_triggers_new(const struct run_context *context)
{
	struct stop_triggers *triggers = mem_alloc(sizeof *triggers);
	*triggers = (struct stop_triggers){.context = context, .folders = {-1, -1}};
	return triggers;
}

void stop_triggers_free(struct stop_triggers **freed)
{
	struct stop_triggers *triggers = *freed;
	if (!triggers)
		return;
	for (size_t i = 0; i < triggers->caller_count; i++) {
		loop_forget(triggers->context->loop, triggers->callers[i]);
		fd_close(&triggers->callers[i]);
	}
	for (enum stop_file which = 0; which < STOP_FILES; which++)
		fd_close(&triggers->folders[which]);
	mem_release(freed);
}
