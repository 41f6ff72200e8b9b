/* The requests that touch the host's files. Each file was named before the seal. */
#include "base/fd.h"
#include "supervisor/common/install.h"
#include "supervisor/common/record_files.h"
#include "supervisor/common/tally.h"
#include "supervisor/monitor/children.h"

#include <fcntl.h>
#include <spawn.h>

int serve_find_stop_file(struct monitor *monitor, struct call *call, struct error *err UNUSED)
{
	const char *path = monitor->run.stop_files[call->request.subject];
	bool exists = path && file_exists(AT_FDCWD, path);
	pack_flag(&call->reply, &exists);
	return 0;
}

int serve_create_output(struct monitor *monitor, struct call *call, struct error *err)
{
	const char *path = call->request.text ? call->request.text : "";
	int fd = delivery_create(&monitor->run.deliveries[call->request.subject], path, err);
	TRY(fd);
	pack_fd(&call->reply, &fd);
	return children_allow_for(monitor, fd, err);
}

int serve_commit(struct monitor *monitor, struct call *call, struct error *err)
{
	AUTO_FREE char *path = NULL;
	TRY(delivery_commit(&monitor->run.deliveries[call->request.subject], &path, err));
	pack_text(&call->reply, &path);
	return 0;
}

/* The monitor alone says whose job a record is, by writing the object's first member. If the text
 * names a submitter too, the file has a duplicate key, which no reader accepts. */
int serve_change_record(struct monitor *monitor, struct call *call, struct error *err)
{
	const struct run_spec *run = &monitor->run;
	struct record_change change = {.file = call->request.subject,
	                               .text = call->request.text,
	                               .synced = call->request.value};
	AUTO_FREE char *owned = NULL;
	bool is_result = change.file == RECORD_FILE_RUNNING || change.file == RECORD_FILE_RESULT;
	if (is_result && (!change.text || change.text[0] != '{'))
		return error_invalid(err, "a result must be an object");
	if (is_result && run->submitter)
		change.text = owned =
			mem_format("{\n\t\"submitter\":\t%u,%s", run->submitter, change.text + 1);
	return record_files_change(run->record, run->record_path, &change, err);
}

int serve_write_caller_file(struct monitor *monitor, struct call *call, struct error *err)
{
	const struct caller_file *file = &monitor->run.caller_files[call->request.subject];
	if (!file->path || !call->request.text)
		return error_invalid(err, "the caller has named no such file");
	return caller_file_write(file, call->request.text, err);
}

/* Pruning has to read other records, so it is a program of its own. */
int serve_prune(struct monitor *monitor, struct call *call UNUSED, struct error *err)
{
	struct run_spec *run = &monitor->run;
	if (!tally_add(run->state_dir, run->record_path, run->state_limit))
		return 0;
	AUTO_FREE char *limit = mem_format("%lu", run->state_limit - run->state_limit / 10);
	AUTO_FREE char *program = install_find_program("paddock-pruner", err);
	if (!program)
		return error_result(err);
	struct child pruner = CHILD_NONE;
	char *words[] = {program, run->state_dir, limit, NULL};
	if ((errno = posix_spawn(&pruner.pid, program, NULL, NULL, words, (char *[]){NULL})))
		return error_system(err, "cannot run %s", program);
	child_reap(&pruner);
	return 0;
}
