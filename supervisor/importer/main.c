/* To unpack, the importer must give files their owners. So it becomes uid 0 of a user namespace
 * that has only the ids of the image store: nobody's, or a rootless user's own. It can then name no
 * file but through its layers, each of which is a detached mount that ".." does not lead out of. */
#include "base/fd.h"
#include "base/units.h"
#include "helpers/common/confine.h"
#include "protocol/importer.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/host.h"
#include "supervisor/importer/importer.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

static const struct permit permits[] = {
	PERMIT(openat),     PERMIT(newfstatat), PERMIT(fstat),     PERMIT(readlinkat),
	PERMIT(getdents64), PERMIT(mkdirat),    PERMIT(mknodat),   PERMIT(symlinkat),
	PERMIT(linkat),     PERMIT(unlinkat),   PERMIT(fchownat),  PERMIT(fchmodat),
	PERMIT(utimensat),  PERMIT(pwrite64),   PERMIT(ftruncate), PERMIT(sendfile),
	PERMIT(lseek),      PERMIT(fcntl),      PERMIT(pipe2),
};

static int add_mount(struct layers *layers, int mount)
{
	/* A detached mount lasts only while this first descriptor is open, so it stays open. */
	return mount < 0 ? mount : layers_add(layers, mount, ".");
}

static int open_layers(const cJSON *settings, struct layers *layers, struct error *err)
{
	const char *folder = json_text(settings, "folder", "");
	if (add_mount(layers, mount_clone_writable(AT_FDCWD, folder)) < 0)
		return error_system(err, "cannot open %s", folder);
	JSON_EACH (path, json_get(settings, "layers"))
		if (add_mount(layers, mount_clone(AT_FDCWD, path->valuestring, 0)) < 0)
			return error_system(err, "cannot open %s", path->valuestring);
	return 0;
}

static int keep_only_file_capabilities(void)
{
	static const cap_value_t kept[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID};
	cap_t held = mem_check(cap_init());
	cap_set_flag(held, CAP_PERMITTED, COUNT_OF(kept), kept, CAP_SET);
	cap_set_flag(held, CAP_EFFECTIVE, COUNT_OF(kept), kept, CAP_SET);
	int result = cap_set_proc(held);
	cap_free(held);
	return result;
}

static int confine(struct error *err)
{
	const struct host *host = host_current();
	AUTO_FREE char *map = mem_format("0 %u %u", host->first_image_id, host->image_ids);
	AUTO_CLOSE int users = userns_make(map, map, err);
	TRY(users);
	if (chroot(host->empty_dir) < 0 || chdir("/") < 0 || setgroups(0, NULL) < 0 ||
	    setns(users, CLONE_NEWUSER) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 ||
	    keep_only_file_capabilities() < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_system(err, "the importer cannot give up root");
	if (fd_wait(HELPER_CHANNEL, 0, 0) == 0)
		return error_set(err, EPIPE, "the supervisor is gone");
	return confine_calls(permits, COUNT_OF(permits), err);
}

static int perform(struct message *done, struct error *err)
{
	AUTO_JSON cJSON *settings = NULL;
	AUTO_LAYERS struct layers layers = {0};
	TRY(confine_read_settings(&settings, err));
	const char *step = json_text(settings, "step", "");
	umask(0);
	if (strcmp(step, "fetch") == 0)
		return fetch_image(settings, err);
	TRY(open_layers(settings, &layers, err));
	TRY(confine(err));
	return strcmp(step, "unpack") == 0 ? unpack_layer(settings, &layers, done, err)
	                                   : adapt_to_user(settings, &layers, err);
}

/* A rootless importer is given its runtime folder. */
int main(int argc, char **argv)
{
	if (argc > 1)
		host_become_rootless(argv[1], NULL);
	struct error err;
	struct message done = {IMPORTER_DONE};
	if (perform(&done, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	_exit(message_send(HELPER_CHANNEL, &done, -1) < 0 ? EXIT_REFUSED : 0);
}
