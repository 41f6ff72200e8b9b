#include "supervisor/caller/caller.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/mode.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_id(const char *variable, unsigned *id)
{
	const char *text = getenv(variable);
	double number;
	if (!text || !units_parse_number(text, &number) || number >= UINT32_MAX)
		return false;
	*id = (unsigned)number;
	return true;
}

struct owner caller_owner(void)
{
	struct owner owner = OWNER_UNCHANGED;
	if (geteuid() == 0 && read_id("SUDO_UID", &owner.uid))
		read_id("SUDO_GID", &owner.gid);
	return owner;
}

char *caller_describe(const char *command)
{
	struct owner owner = caller_owner();
	return mem_format("`paddock %s` from uid %u", command,
	                  owner.uid == OWNER_UNCHANGED.uid ? mode_user() : owner.uid);
}

char *caller_home(void)
{
	struct owner owner = caller_owner();
	const struct passwd *account =
		owner.uid == OWNER_UNCHANGED.uid ? NULL : getpwuid(owner.uid);
	const char *home = account ? account->pw_dir : getenv("HOME");
	return mem_strdup(home && home[0] == '/' ? home : "/root");
}

/* The parent of a sudo process, 0 for any other program, or -1 if it is gone. */
static pid_t parent_if_sudo(pid_t pid)
{
	AUTO_FREE char *path = mem_format("/proc/%d/status", pid);
	AUTO_BUFFER struct buffer text = {0};
	if (file_read(AT_FDCWD, path, MIB, &text) < 0)
		return -1;
	const char *parent = strstr(buffer_text(&text), "\nPPid:");
	return parent && text_starts_with(text.data, "Name:\tsudo\n")
	               ? (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10)
	               : 0;
}

int caller_open_ancestors(int pidfds[CALLER_MAX_ANCESTORS], struct error *err)
{
	int count = 0;
	for (pid_t pid = getppid(); pid && pid != 1 && count < CALLER_MAX_ANCESTORS;
	     pid = parent_if_sudo(pid)) {
		if (pid > 0 && (pidfds[count] = pidfd_open(pid, 0)) >= 0) {
			count++;
			continue;
		}
		error_fill(err, pid < 0 ? ESRCH : 0,
		           "cannot watch the process that submitted the job");
		while (count)
			fd_close(&pidfds[--count]);
		return error_result(err);
	}
	return count;
}

void caller_become_root(void)
{
	const struct passwd *root = getpwuid(0);
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
	setenv("HOME", root ? root->pw_dir : "/root", true);
}

char *caller_directory(void)
{
	char *directory = getcwd(NULL, 0);
	return directory ? directory : mem_strdup("/");
}

char *caller_path(const char *base, const char *path)
{
	if (strcmp(path, "~") != 0 && !text_starts_with(path, "~/"))
		return path_join(base, path);
	AUTO_FREE char *home = caller_home();
	return mem_format("%s%s", home, path + 1);
}

/* A pipe, a terminal or /dev/stdout must not be replaced by a file. */
static bool is_stream(const char *path)
{
	struct stat status;
	AUTO_FREE char *link = file_read_link(path);
	return stat(path, &status) == 0 &&
	       (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/fd/") ||
	        text_starts_with(path, "/proc/") || (link && text_starts_with(path, "/dev/std")));
}

int caller_check_file(const char *path, struct error *err)
{
	struct stat status;
	AUTO_FREE char *parent = path_parent(path);
	if (!*path_name(path) || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
		return error_set(err, EISDIR, "cannot write %s: it is a directory; name a file",
		                 path);
	AUTO_FREE char *inside = mem_format("%s/.", parent);
	if (access(is_stream(path) ? path : inside, W_OK) < 0)
		return error_system(err, "cannot write %s", path);
	return 0;
}

int caller_open_file(const char *path, struct caller_file *file, struct error *err)
{
	*file = (struct caller_file){
		.path = mem_strdup(path), .stream = -1, .owner = caller_owner()};
	if (is_stream(path) && (file->stream = open(path, O_PATH | O_CLOEXEC)) < 0)
		return error_system(err, "cannot write %s", path);
	return 0;
}

int caller_write_file(const char *path, const char *text, struct error *err)
{
	AUTO(caller_file_close) struct caller_file file = CALLER_FILE_NONE;
	TRY(caller_open_file(path, &file, err));
	return caller_file_write(&file, text, err);
}

int caller_lacks_variable(const char *name, struct error *err)
{
	error_fill(err, ENOENT, "the variable %s is not set", name);
	return host_current()->is_rootless
	               ? error_result(err)
	               : error_remedy(err, "sudo passes it on only with --preserve-env=%s", name);
}

bool caller_has_input(void)
{
	int waiting = 0;
	return !isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 &&
	       waiting != 0;
}
