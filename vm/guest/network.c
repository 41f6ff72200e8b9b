#include "vm/guest/network.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "netns/links/link.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { LINK_PREFIX = 30, CONNECT_TIMEOUT_S = 1 };

/* A link-local address would appear a second into the run, and Chromium drops its connections when
 * the network changes. */
static int set_up_card(struct nl_sock *links, bool is_gated, struct error *err)
{
	int card = (int)if_nametoindex("eth0");
	if (!card)
		return error_set(err, ENODEV, "the guest has no network card");
	file_put(AT_FDCWD, "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1");
	TRY(link_set_up(links, card, err));
	TRY(link_add_address(links, card, LAYOUT_PAYLOAD, is_gated ? LINK_PREFIX : 32, err));
	struct link_route way_out = {.index = card, .gateway = LAYOUT_GATE};
	return is_gated ? link_add_route(links, way_out, err) : 0;
}

int network_set_up(enum sandbox_network kind, struct error *err)
{
	AUTO_LINKS struct nl_sock *links = NULL;
	if (kind == NETWORK_DOWN)
		return 0;
	TRY(link_open(&links, err));
	TRY(link_set_up(links, LINK_LOOPBACK, err));
	if (file_put(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0)
		return error_system(err, "the guest cannot open the low ports to its payload");
	return kind == NETWORK_LOOPBACK ? 0 : set_up_card(links, kind == NETWORK_GATED, err);
}

/* On the loopback this waits only if the server's backlog is full. */
static int dial(const struct sockaddr *address, socklen_t size)
{
	const struct timeval timeout = {.tv_sec = CONNECT_TIMEOUT_S};
	AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
	    connect(fd, address, size) < 0)
		return -errno;
	return fd_take(&fd);
}

int network_connect(uint16_t port)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET,
	                         .sin_port = htons(port),
	                         .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6,
	                          .sin6_port = htons(port),
	                          .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	int fd = dial((struct sockaddr *)&v4, sizeof v4);
	return fd == -ECONNREFUSED ? dial((struct sockaddr *)&v6, sizeof v6) : fd;
}

/* After its heading, each line has a number, two addresses and the state in hexadecimal. Until its
 * end has been acknowledged, a socket that was closed is in one of these states. */
static bool has_closing_socket(const char *path)
{
	enum { STATE_FIELD = 3 };
	AUTO_BUFFER struct buffer table = {0};
	file_read(AT_FDCWD, path, 64 * MIB, &table);
	AUTO_LIST struct list lines = list_split(buffer_text(&table), "\n");
	for (size_t i = 1; i < lines.count; i++) {
		AUTO_LIST struct list fields = list_split(lines.items[i], " ");
		long state = fields.count > STATE_FIELD
		                     ? strtol(fields.items[STATE_FIELD], NULL, 16)
		                     : 0;
		if (state == TCP_FIN_WAIT1 || state == TCP_CLOSING || state == TCP_LAST_ACK)
			return true;
	}
	return false;
}

bool network_is_busy(void)
{
	return has_closing_socket("/proc/net/tcp") || has_closing_socket("/proc/net/tcp6");
}
