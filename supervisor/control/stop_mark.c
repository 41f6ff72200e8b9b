#include "supervisor/control/stop_mark.h"

#include "base/file.h"
#include "supervisor/record/record.h"

#include <stdio.h>
#include <unistd.h>

/* The mark is a symbolic link, which needs no free block and is read in one call. */
static char *mark_path(uid_t caller)
{
	return mem_format("%s/last-stop@%u", record_state_dir_name(), caller);
}

struct stop_mark stop_mark_read(uid_t submitter)
{
	struct stop_mark mark;
	AUTO_FREE char *roots_path = mark_path(0);
	AUTO_FREE char *own_path = mark_path(submitter);
	AUTO_FREE char *roots = file_read_link(roots_path);
	AUTO_FREE char *own = submitter ? file_read_link(own_path) : NULL;
	snprintf(mark.text, sizeof mark.text, "%s %s", roots ? roots : "", own ? own : "");
	return mark;
}

int stop_mark_renew(uid_t caller, struct error *err)
{
	AUTO_FREE char *state_dir = NULL;
	TRY(record_state_dir(true, &state_dir, err));
	AUTO_FREE char *path = mark_path(caller);
	AUTO_FREE char *token = record_new_id();
	AUTO_FREE char *partial = mem_format("%s-%s", path, token);
	if (symlink(token, partial) < 0 || rename(partial, path) < 0)
		return error_system(
			err, "cannot write %s, so a run that is just starting may go on", path);
	return 0;
}
