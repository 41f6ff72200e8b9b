/* Linked into paddock-guest with --wrap, this gives the payload what a hole in the guest's kernel
 * would: real root there, with no cgroup, Landlock or filter, and the port to the host as
 * descriptor 3. It is the build of tests/slow/test_vm_root.py. */
#include "base/credentials.h"
#include "sandbox/container/landlock.h"
#include "sandbox/container/payload.h"
#include "sandbox/container/userns.h"
#include "vm/guest/boot.h"

#include <sched.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAPPED(name) typeof(name) __real_##name, __wrap_##name
WRAPPED(boot_open_port);
WRAPPED(cgroup_fork);
WRAPPED(userns_write_maps);
WRAPPED(credentials_drop_to);
WRAPPED(landlock_confine);
WRAPPED(filter_load);
WRAPPED(payload_run);

static int port;

int __wrap_boot_open_port(struct error *err)
{
	return port = __real_boot_open_port(err);
}

pid_t __wrap_cgroup_fork(const struct cgroup_fds *cgroup_fds, uint64_t flags, int *pidfd)
{
	return __real_cgroup_fork(flags == CLONE_NEWUSER ? NULL : cgroup_fds,
	                          flags & ~(uint64_t)CLONE_NEWUSER, pidfd);
}

int __wrap_userns_write_maps(pid_t pid, const char *uids, const char *gids, struct error *err)
{
	(void)pid, (void)uids, (void)gids, (void)err;
	return 0;
}

int __wrap_credentials_drop_to(struct identity identity, struct error *err)
{
	(void)identity;
	return setresuid(0, 0, 0) < 0 ? error_system(err, "cannot become root") : 0;
}

int __wrap_landlock_confine(const struct root *root, struct error *err)
{
	(void)root, (void)err;
	return 0;
}

int __wrap_filter_load(const struct filter *filter, int *listener, struct error *err)
{
	(void)filter, (void)err;
	if (listener)
		*listener = -1;
	return 0;
}

void __wrap_payload_run(struct payload *payload, int channel, int release)
{
	struct payload with_port = *payload;
	with_port.streams[SPEC_TAP] = port;
	__real_payload_run(&with_port, channel, release);
}
/* NOLINTEND(bugprone-reserved-identifier) */
