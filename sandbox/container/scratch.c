#include "sandbox/container/scratch.h"

#include "sandbox/container/mount.h"

#include <fcntl.h>
#include <sys/vfs.h>

/* A place has one inode for each page, since a file with any content takes one, and some spare. */
enum { BYTES_PER_INODE = 4096, SPARE_INODES = 1024, MAX_DOWNLOAD_INODES = 65536 };

static const struct {
	const char *path;
	unsigned mode;
	unsigned attributes;
} places[SCRATCH_PLACES] = {
	[SCRATCH_DOWNLOADS] = {ROOT_DOWNLOADS, 0700, MOUNT_ATTR_NOEXEC},
	[SCRATCH_DEBUG] = {ROOT_DEBUG, 0700, MOUNT_ATTR_NOEXEC},
	[SCRATCH_HOME] = {ROOT_HOME, 0700},
	[SCRATCH_TMP] = {"/tmp", 01777},
	[SCRATCH_SHM] = {"/dev/shm", 01777, MOUNT_ATTR_NOEXEC},
};

const char *scratch_path(enum scratch_place place)
{
	return places[place].path;
}

int scratch_add(struct root *root, enum scratch_place place, uint64_t size, struct error *err)
{
	uint64_t inodes = size / BYTES_PER_INODE + SPARE_INODES;
	if ((place == SCRATCH_DOWNLOADS || place == SCRATCH_DEBUG) && inodes > MAX_DOWNLOAD_INODES)
		inodes = MAX_DOWNLOAD_INODES;
	AUTO_FREE char *options = mem_format("size=%lu,nr_inodes=%lu,mode=%o,uid=%u,gid=%u", size,
	                                     inodes, places[place].mode, root->owner, root->owner);
	int mount = mount_create("tmpfs", options, MOUNT_PLAIN | places[place].attributes);
	if (mount < 0)
		return error_system(err, "cannot make a tmpfs for %s", places[place].path);
	root_add(root, ROOT_WRITABLE, places[place].path, NULL)->fd = mount;
	int directory = openat(mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return directory < 0 ? error_system(err, "cannot open %s", places[place].path) : directory;
}

bool scratch_is_full(int directory)
{
	struct statfs status;
	return fstatfs(directory, &status) == 0 && (!status.f_bavail || !status.f_ffree);
}
