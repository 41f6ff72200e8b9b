#include "sandbox/container/image.h"

#include "base/fd.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Maps `own` to the payload. Each other id of the image, counted from `first`, becomes the store's.
 */
static char *make_map(uid_t first, uid_t own, uid_t stored, uid_t payload)
{
	struct buffer map = {0};
	uid_t covered = own - first < IMAGE_IDS ? own - first : stored, from = 0;
	const uid_t gaps[] = {MIN(covered, stored), MAX(covered, stored), IMAGE_IDS};
	buffer_format(&map, "%u %u 1\n", own, payload);
	/* The map of a mount must also have the folders above the layers, which are root's. */
	if (first)
		buffer_add_text(&map, "0 0 1\n");
	for (size_t i = 0; i < COUNT_OF(gaps); from = gaps[i++] + 1)
		if (gaps[i] > from)
			buffer_format(&map, "%u %u %u\n", first + from,
			              host_current()->first_image_id + from, gaps[i] - from);
	return buffer_take(&map);
}

char *image_payload_map(uid_t inside, uid_t stored, uid_t payload)
{
	return make_map(0, inside, stored, payload);
}

int image_open_store(const struct root_step *step, const struct sandbox_user *user, uid_t payload,
                     struct error *err)
{
	AUTO_CLOSE int mount = mount_clone(step->fd, "", 0);
	if (mount >= 0 && (!step->is_owned || !host_current()->maps_owners))
		return fd_take(&mount);
	uid_t first = host_current()->first_image_id;
	AUTO_FREE char *uids = make_map(first, first + user->stored_uid, user->stored_uid, payload);
	AUTO_FREE char *gids = make_map(first, first + user->stored_gid, user->stored_gid, payload);
	AUTO_CLOSE int maps = userns_make(uids, gids, err);
	TRY(maps);
	if (mount >= 0 && mount_map_owners(mount, maps) == 0)
		return fd_take(&mount);
	error_fill(err, 0, "cannot map the owners of the image's files");
	return error_remedy(err,
	                    "PADDOCK_STATE_DIR must be on a filesystem such as ext4, XFS or Btrfs");
}

/* A short link stands for each layer, so that all of them fit in the options. */
static int mount_layers(const struct root_step *step, struct error *err)
{
	struct stat top;
	AUTO_BUFFER struct buffer options = {0};
	buffer_format(&options,
	              "upperdir=changes/upper,workdir=changes/work,metacopy=off,"
	              "index=off,%s,lowerdir=",
	              host_current()->image_overlay);
	for (size_t i = 0; i < step->layers.count; i++) {
		AUTO_FREE char *name = mem_format("l%zu", i);
		AUTO_FREE char *path = mem_format("store/%s", step->layers.items[i]);
		if (symlink(path, name) < 0)
			return error_system(err, "cannot prepare the image's layers");
		buffer_format(&options, "%s%s", i ? ":" : "", name);
	}
	if (mkdir("store", 0) < 0 || mkdir("changes", 0) < 0 ||
	    mount_attach(step->fd, AT_FDCWD, "store") < 0 ||
	    mount_attach(step->upper, AT_FDCWD, "changes") < 0 || stat("l0", &top) < 0 ||
	    mkdir("changes/work", 0700) < 0 ||
	    mkdir("changes/upper", (top.st_mode & ALLPERMS) | 0555) < 0 ||
	    chown("changes/upper", top.st_uid, top.st_gid) < 0)
		return error_system(err, "cannot prepare the image's layers");
	if (mount("overlay", "root", "overlay", MS_NOSUID | MS_NODEV, options.data) < 0) {
		error_fill(err, 0, "cannot make an overlay of the image");
		return error_remedy(err, "load the overlay module");
	}
	return 0;
}

int image_mount(const struct root_step *step, struct error *err)
{
	if (mkdir("root", 0) < 0 ||
	    (!step->layers.count && mount_attach(step->fd, AT_FDCWD, "root") < 0))
		return error_system(err, "cannot prepare the image's root");
	if (step->layers.count)
		TRY(mount_layers(step, err));
	int root = open("root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return root < 0 ? error_system(err, "cannot open the image's root") : root;
}
