#include "netns/links/netns.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/thread.h"
#include "netns/links/link.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINK_PREFIX = 30 };

static const struct link_end payload_end = {"eth0", 2};
static const struct link_end far_end = {"peer0", 3};

static int set(const char *setting, const char *value, struct error *err)
{
	AUTO_FREE char *path = mem_format("/proc/sys/net/%s", setting);
	if (file_put(AT_FDCWD, path, value) < 0 && errno != ENOENT)
		return error_system(err, "cannot set %s for the sandbox", path);
	return 0;
}

/* A link-local address would appear a second into the run, and Chromium drops its connections when
 * the network changes. The loopback exists already, and keeps ::1. */
static int open_namespace(struct nl_sock **links, bool gets_link, struct error *err)
{
	TRY(link_open(links, err));
	TRY(link_set_up(*links, LINK_LOOPBACK, err));
	return gets_link ? set("ipv6/conf/default/disable_ipv6", "1", err) : 0;
}

static bool is_opened(const struct openings *openings, uint16_t port)
{
	for (size_t i = 0; i < openings->port_count; i++)
		if (openings->ports[i] == port)
			return true;
	return false;
}

static int open_listeners(const struct openings *openings, struct listeners *listeners,
                          struct error *err)
{
	static const uint16_t own_ports[] = {LAYOUT_DNS_PORT, LAYOUT_PROXY_PORT};
	for (const uint16_t *port = openings->ports; port < openings->ports + openings->port_count;
	     port++)
		TRY(listeners_add(listeners, listeners_open_stream(openings, *port, err),
		                  LISTENER_STREAM, *port));
	for (const uint16_t *port = own_ports; port < own_ports + COUNT_OF(own_ports); port++)
		if (!is_opened(openings, *port))
			TRY(listeners_add(listeners, listeners_open_stream(NULL, *port, err),
			                  LISTENER_STREAM, *port));
	TRY(listeners_add(listeners, listeners_open_dns(err), LISTENER_DNS, 0));
	return listeners_add(listeners, listeners_open_unlisted(openings, err), LISTENER_UNLISTED,
	                     0);
}

/* Leaves this thread in the new namespace. With `tap` NULL, a veth pair leads to the old one. */
static int make_second(const struct openings *openings, struct listeners *listeners, int *tap,
                       struct error *err)
{
	AUTO_CLOSE int payloads = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	if (payloads < 0 || unshare(CLONE_NEWNET) < 0)
		return error_system(err, "cannot make a network namespace for the gate");
	AUTO_LINKS struct nl_sock *links = NULL;
	TRY(open_namespace(&links, true, err));
	/* A datagram to any other port gets its error at once. */
	TRY(set("ipv4/icmp_ratemask", "0", err));
	TRY(tap ? link_add_tap(links, far_end, tap, err)
	        : link_add_pair(links, far_end, payload_end, payloads, err));
	TRY(link_add_address(links, far_end.index, LAYOUT_GATE, 32, err));
	struct link_route to_payload = {LAYOUT_PAYLOAD, 32, far_end.index, .in_local_table = true};
	struct link_route rest = {.index = LINK_LOOPBACK, .in_local_table = true, .is_local = true};
	TRY(link_add_route(links, to_payload, err));
	TRY(link_add_route(links, rest, err));
	return open_listeners(openings, listeners, err);
}

/* The link is no control, so a kernel without veth can do without it. */
static int add_dead_end(struct nl_sock *links, struct error *err)
{
	int result = link_add_pair(links, payload_end, far_end, -1, err);
	if (result < 0)
		return result == -EOPNOTSUPP ? 0 : result;
	TRY(link_set_up(links, far_end.index, err));
	return link_add_address(links, payload_end.index, LAYOUT_PAYLOAD, 32, err);
}

static int configure(const struct netns_spec *spec, struct listeners *listeners, struct error *err)
{
	AUTO_LINKS struct nl_sock *links = NULL;
	TRY(open_namespace(&links, spec->openings || spec->looks_online, err));
	TRY(set("ipv4/ip_unprivileged_port_start", "0", err));
	if (!spec->openings)
		return spec->looks_online ? add_dead_end(links, err) : 0;
	TRY(make_second(spec->openings, listeners, NULL, err));
	TRY(link_set_up(links, payload_end.index, err));
	TRY(link_add_address(links, payload_end.index, LAYOUT_PAYLOAD, LINK_PREFIX, err));
	return link_add_route(
		links, (struct link_route){.index = payload_end.index, .gateway = LAYOUT_GATE},
		err);
}

/* Work in another network namespace. A thread does it, and ends there: without root, nothing can
 * return to the host's namespace. */
struct visit {
	/* A process of that namespace, unless a new one is to be made. */
	int pidfd;
	/* One of these three says what to do. */
	const struct netns_spec *spec;
	const struct openings *tap_openings;
	int socket_family;
	struct listeners *listeners;
	int *tap;
	struct error *err;
	int result;
};

static int work(const struct visit *visit, struct error *err)
{
	if (visit->tap_openings)
		return make_second(visit->tap_openings, visit->listeners, visit->tap, err);
	if (setns(visit->pidfd, CLONE_NEWNET) < 0)
		return error_system(err, "cannot enter the sandbox's network namespace");
	if (visit->spec)
		return configure(visit->spec, visit->listeners, err);
	int fd = socket(visit->socket_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return fd < 0 ? error_system(err, "cannot make a socket inside") : fd;
}

static void *run_visit(void *argument)
{
	struct visit *visit = argument;
	visit->result = work(visit, visit->err);
	return NULL;
}

static int do_in_thread(struct visit visit, struct error *err)
{
	pthread_t thread;
	visit.err = err;
	TRY(thread_start(&thread, run_visit, &visit, err));
	pthread_join(thread, NULL);
	return visit.result;
}

int netns_set_up(const struct netns_spec *spec, struct listeners *listeners, struct error *err)
{
	return do_in_thread(
		(struct visit){.pidfd = spec->pidfd, .spec = spec, .listeners = listeners}, err);
}

int netns_make_tap(const struct openings *openings, struct listeners *listeners, int *tap,
                   struct error *err)
{
	return do_in_thread(
		(struct visit){.tap_openings = openings, .listeners = listeners, .tap = tap}, err);
}

int netns_inner_socket(int pidfd, int family, struct error *err)
{
	return do_in_thread((struct visit){.pidfd = pidfd, .socket_family = family}, err);
}
