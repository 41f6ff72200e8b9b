#include "netns/netns.h"

#include "base/fd.h"
#include "base/file.h"
#include "netns/link.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

/* 198.18.0.2, in the range that is set aside for benchmarks and so is nobody's. */
#define PAYLOAD_ADDRESS UINT32_C(0xc6120002)

static const struct link_end payload_end = {"eth0", 2};
static const struct link_end far_end = {"peer0", 3};

static int configure(bool looks_online, struct error *err)
{
	AUTO_LINKS struct nl_sock *links = NULL;
	TRY(link_open(&links, err));
	TRY(link_set_up(links, LINK_LOOPBACK, err));
	if (file_put(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0)
		return error_system(err, "cannot open the low ports to the payload");
	if (!looks_online)
		return 0;
	TRY(link_add_pair(links, payload_end, far_end, -1, err));
	TRY(link_set_up(links, far_end.index, err));
	return link_add_address(links, payload_end.index, PAYLOAD_ADDRESS, 32, err);
}

int netns_isolate(int pidfd, bool looks_online, struct error *err)
{
	AUTO_CLOSE int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	if (home < 0 || setns(pidfd, CLONE_NEWNET) < 0)
		return error_system(err, "cannot enter the sandbox's network namespace");
	int result = configure(looks_online, err);
	if (setns(home, CLONE_NEWNET) < 0)
		return error_system(err, "cannot leave the sandbox's network namespace");
	/* The link is no control, so a kernel without veth can do without it. */
	return result == -EOPNOTSUPP ? 0 : result;
}
