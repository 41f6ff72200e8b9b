#include "sandbox/container/userns.h"

#include "base/fd.h"
#include "base/file.h"
#include "sandbox/host/cgroup/cgroup.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int userns_explain_failure(struct error *err)
{
	int cause = errno;
	error_fill(err, 0, "cannot make the sandbox's namespaces");
	if (cause == ENOSPC)
		return error_remedy(err, "raise user.max_user_namespaces, or another of the limits "
		                         "in /proc/sys/user, with sysctl");
	if (cause == EAGAIN || cause == ENOMEM)
		return error_remedy(err,
		                    "the caller's own limit on processes or memory is reached");
	return error_remedy(err, "Paddock needs Linux 5.19 or later with user namespaces, and root "
	                         "with CAP_SYS_ADMIN; in a container, that takes a privileged one");
}

static int write_map(pid_t pid, const char *name, const char *text)
{
	AUTO_FREE char *path = mem_format("/proc/%d/%s", pid, name);
	return file_put(AT_FDCWD, path, text);
}

int userns_write_maps(pid_t pid, const char *uids, const char *gids, struct error *err)
{
	if (write_map(pid, "uid_map", uids) == 0 && write_map(pid, "gid_map", gids) == 0)
		return 0;
	error_fill(err, 0, "cannot map the host's uid %lu into the sandbox",
	           strtoul(strchrnul(uids, ' '), NULL, 10));
	return error_remedy(err, "set PADDOCK_UID_BASE to a range that exists on this host");
}

int userns_make(const char *uids, const char *gids, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(err, "cannot make a pipe");
	AUTO_CLOSE int theirs = ends[0];
	AUTO_CLOSE int ours = ends[1];
	pid_t child = cgroup_fork(NULL, CLONE_NEWUSER, NULL);
	if (child < 0)
		return userns_explain_failure(err);
	/* It lives until the pipe closes. Only the machine's root can map a zombie's ids. */
	if (child == 0)
		_exit(close(ours) < 0 || read(theirs, &(char){0}, 1) < 0);
	AUTO_FREE char *path = mem_format("/proc/%d/ns/user", child);
	int result = userns_write_maps(child, uids, gids, err);
	if (result == 0 && (result = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		result = error_system(err, "cannot open %s", path);
	fd_close(&ours);
	waitpid(child, NULL, 0);
	return result;
}

int userns_for_mount(uid_t uid, gid_t gid, uid_t host_id, struct error *err)
{
	AUTO_FREE char *uids = mem_format("%u %u 1", uid, host_id);
	AUTO_FREE char *gids = mem_format("%u %u 1", gid, host_id);
	return userns_make(uids, gids, err);
}
