#include "supervisor/plan/source.h"

#include "base/credentials.h"
#include "base/fd.h"
#include "base/file.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <unistd.h>

int source_open(const char *path, struct source *source, struct error *err)
{
	source->fd = open(path, O_PATH | O_CLOEXEC);
	if (source->fd < 0 || fstat(source->fd, &source->status) < 0 ||
	    !(source->path = fd_path(source->fd)))
		return error_system(err, "cannot mount %s", path);
	if (!S_ISDIR(source->status.st_mode) && !S_ISREG(source->status.st_mode))
		return error_invalid(err,
		                     "cannot mount %s: it is a socket, FIFO or device, which would "
		                     "lead out of the sandbox; mount a directory or a regular file",
		                     path);
	return 0;
}

void source_close(struct source *source)
{
	fd_close(&source->fd);
	mem_release(&source->path);
}

struct root_step *source_add(struct root *root, struct source *source, const char *target)
{
	enum root_kind kind = S_ISDIR(source->status.st_mode) ? ROOT_OVERLAY : ROOT_SINGLE_FILE;
	struct root_step *step = root_add(root, kind, target, source->path);
	step->fd = fd_take(&source->fd);
	step->is_owned = true;
	return step;
}

/* In a user's namespace, uid 0 is that user, and the machine's root has no id but nobody's. */
static bool is_roots(const struct stat *status)
{
	return status->st_uid ==
	       (getuid() == 0 && host_current()->is_rootless ? CREDENTIALS_NOBODY : 0);
}

void source_add_system(struct root *root, struct source *source, const char *target)
{
	source_add(root, source, target)->is_owned =
		!is_roots(&source->status) || !file_is_public(source->status.st_mode);
}
