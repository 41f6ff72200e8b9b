/* Runs skopeo under a uid of its own, with no capability and with the seccomp policy of a payload.
 * It sees the host's files read-only and as a stranger does, and none of the host's processes. It
 * can write only to its home (fetch_home.h) and to the folder that the image goes to. */
#include "base/child.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/path.h"
#include "protocol/importer.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/host.h"
#include "sandbox/readable.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/importer/fetch_home.h"
#include "supervisor/importer/importer.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORK FETCH_HOME "/work"
#define TEMPORARY FETCH_HOME "/temporary"

/* `docker save` writes a file that only its owner can read. */
static int clone_readable_copy(const char *path, const char *folder, struct error *err)
{
	AUTO_FREE char *copy = path_join(folder, "source");
	struct child cp = CHILD_NONE;
	char *words[] = {"cp", "-RT", "--reflink=auto", "--no-preserve=mode", "--", (char *)path,
	                 copy, NULL};
	if ((errno = posix_spawnp(&cp.pid, "cp", NULL, NULL, words, environ)))
		return error_system(err, "cannot run cp");
	if (child_reap(&cp) != 0)
		return error_set(err, ECHILD, "cannot copy %s for skopeo", path);
	int mount = mount_clone(AT_FDCWD, copy, 0);
	return mount < 0 ? error_system(err, "cannot open %s", copy) : mount;
}

/* Where its filesystem can map owners, skopeo reads a local image as its owner does. */
static int clone_source(const char *path, const char *folder, uid_t fetcher, struct error *err)
{
	struct stat status;
	bool maps_owners = host_current()->maps_owners;
	AUTO_FREE char *private =
		maps_owners ? NULL : readable_find_private(path, &(struct list){0}, &(bool){0});
	if (private)
		return clone_readable_copy(path, folder, err);
	AUTO_CLOSE int mount = mount_clone(AT_FDCWD, path, 0);
	if (mount < 0 || fstat(mount, &status) < 0)
		return error_system(err, "cannot open %s", path);
	if (!maps_owners)
		return fd_take(&mount);
	AUTO_CLOSE int maps = userns_for_mount(status.st_uid, status.st_gid, fetcher, err);
	TRY(maps);
	mount_map_owners(mount, maps);
	return fd_take(&mount);
}

static int attach(int mount, const char *path)
{
	return mount < 0 ? mount : move_mount(mount, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH);
}

/* A signature policy may name the path of a local image, so that stays what it is. A folder on the
 * way that skopeo could not enter is covered with one that has only the rest of the way. */
static int attach_source(int source, const char *path)
{
	struct stat status;
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = mem_strndup(path, (size_t)(slash - path));
		mkdir(folder, 0755);
		if (stat(folder, &status) < 0)
			return -errno;
		AUTO_CLOSE int cover = -1;
		if (!(status.st_mode & S_IXOTH))
			TRY(attach(cover = mount_create("tmpfs", "mode=755,size=1m", MOUNT_PLAIN),
			           folder));
	}
	if (fstat(source, &status) < 0)
		return -errno;
	if (S_ISDIR(status.st_mode))
		mkdir(path, 0755);
	else
		mknod(path, S_IFREG, 0);
	return attach(source, path);
}

/* skopeo makes folders of its own there. A rootless user could not delete those after a kill, so
 * they are kept in memory. */
static int open_temporary(const char *folder, uid_t fetcher)
{
	AUTO_FREE char *options = mem_format("mode=700,uid=%u,gid=%u", fetcher, fetcher);
	return host_current()->is_rootless ? mount_create("tmpfs", options, MOUNT_PLAIN)
	                                   : mount_clone_writable(AT_FDCWD, folder);
}

static int make_view(const cJSON *settings, uid_t fetcher, struct list *environment,
                     struct error *err)
{
	const char *path = json_text(settings, "path", NULL);
	AUTO_CLOSE int source = -1;
	if (path)
		TRY(source = clone_source(path, json_text(settings, "folder", ""), fetcher, err));
	AUTO_FREE char *options = mem_format("mode=755,size=64m,uid=%u,gid=%u", fetcher, fetcher);
	AUTO_CLOSE int home = mount_create("tmpfs", options, MOUNT_PLAIN);
	AUTO_CLOSE int work = mount_clone_writable(AT_FDCWD, json_text(settings, "folder", ""));
	AUTO_CLOSE int temporary = open_temporary(json_text(settings, "folder", ""), fetcher);
	if (home < 0 || work < 0 || temporary < 0 || mkdirat(home, "work", 0) < 0 ||
	    mkdirat(home, "temporary", 0) < 0)
		return error_system(err, "cannot make skopeo's folders");
	TRY(fetch_home_fill(settings, home, fetcher, environment, err));
	if (unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC) < 0)
		return userns_explain_failure(err);
	struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
	                               .propagation = MS_PRIVATE};
	if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &read_only, sizeof read_only) < 0 ||
	    attach(home, FETCH_HOME) < 0 || attach(work, WORK) < 0 ||
	    attach(temporary, TEMPORARY) < 0 || (path && attach_source(source, path) < 0) ||
	    chdir(WORK) < 0)
		return error_system(err, "cannot make skopeo's mounts");
	return 0;
}

static int load_payload_filter(struct error *err)
{
	const struct builtin_filter *builtin = builtin_filters;
	while (strcmp(builtin->name, "code") != 0)
		builtin++;
	AUTO_FILTER struct filter filter = {0};
	filter_append(&filter, builtin->code, builtin->length);
	return filter_load(&filter, NULL, err);
}

/* This is the first process of a PID namespace, so its end ends any credential helper too. Returns
 * only on failure. */
static int become_skopeo(const cJSON *settings, uid_t fetcher, const struct list *environment,
                         struct error *err)
{
	sigset_t none;
	sigemptyset(&none);
	rlim_t size = json_count(settings, "size_limit");
	if (mount("proc", "/proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) <
	            0 ||
	    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size}) < 0 ||
	    fcntl(HELPER_CHANNEL, F_SETFD, FD_CLOEXEC) < 0 ||
	    sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		return error_system(err, "cannot confine skopeo");
	umask(077);
	TRY(credentials_drop_as_child(fetcher, err));
	if (fd_wait(HELPER_CHANNEL, 0, 0) == 0)
		return error_set(err, EPIPE, "the supervisor is gone");
	TRY(load_payload_filter(err));
	environ = environment->items;
	execlp("skopeo", "skopeo", "--tmpdir", TEMPORARY, "copy", "--quiet", "--preserve-digests",
	       "--remove-signatures", "--retry-times", "2", json_text(settings, "source", ""),
	       "oci:" WORK "/" IMPORTER_LAYOUT, NULL);
	error_fill(err, 0, "cannot run skopeo, which fetches images");
	return error_remedy(err, "install the package skopeo, where any user can run it");
}

int fetch_image(const cJSON *settings, struct error *err)
{
	uid_t fetcher = host_fetcher_id(host_current());
	AUTO_LIST struct list environment = {0};
	TRY(make_view(settings, fetcher, &environment, err));
	struct child skopeo = CHILD_NONE;
	if ((skopeo.pid = fork()) < 0)
		return error_system(err, "cannot start skopeo");
	if (skopeo.pid == 0) {
		become_skopeo(settings, fetcher, &environment, err);
		message_fail(HELPER_CHANNEL, err);
	}
	int status = child_reap(&skopeo);
	return status ? error_set(err, ECHILD, "skopeo ended with status %d",
	                          child_exit_code(status))
	              : 0;
}
