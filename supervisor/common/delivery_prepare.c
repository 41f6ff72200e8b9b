/* The part of delivery.h that the front does before the seal. */
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/common/delivery.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int make_parent(const struct delivery *delivery, const char *path)
{
	AUTO_FREE char *above = path_parent(path);
	if (access(path, F_OK) == 0)
		return 0;
	if (errno != ENOENT)
		return -errno;
	TRY(make_parent(delivery, above));
	if (mkdir(path, delivery_folder_mode(delivery)) < 0)
		return errno == EEXIST ? 0 : -errno;
	AUTO_CLOSE int dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return dir < 0 ? -errno : delivery_give_away(delivery, dir);
}

int delivery_prepare(struct delivery *delivery, const char *parent, struct error *err)
{
	uint64_t unique;
	arc4random_buf(&unique, sizeof unique);
	AUTO_FREE char *inside = mem_format("%s/.", parent);
	if (make_parent(delivery, parent) < 0 || access(inside, W_OK) < 0 ||
	    !(delivery->parent = realpath(parent, NULL)))
		return error_system(err, "cannot write to %s", parent);
	delivery->staging =
		mem_format("%s/" DELIVERY_STAGING_PREFIX "%016lx", delivery->parent, unique);
	return 0;
}
