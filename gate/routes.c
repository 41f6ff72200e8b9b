#include "gate/routes.h"

#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>

int routes_open(struct error *err)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
	return fd < 0 ? error_system(err, "cannot open a netlink socket") : fd;
}

/* The kernel has queued its answer by the time that the request is sent. */
bool routes_is_local(int routes, const struct address *address)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct rtattr destination;
		uint8_t bytes[sizeof address->bytes];
	} packet = {.header = {.nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST},
	            .route = {.rtm_family = (uint8_t)address->family},
	            .destination = {.rta_len = (unsigned short)RTA_LENGTH(address_size(address)),
	                            .rta_type = RTA_DST}};
	memcpy(packet.bytes, address->bytes, sizeof packet.bytes);
	packet.header.nlmsg_len = NLMSG_LENGTH(sizeof packet.route) + packet.destination.rta_len;
	if (send(routes, &packet, packet.header.nlmsg_len, 0) < 0 ||
	    recv(routes, &packet, sizeof packet, 0) < (ssize_t)NLMSG_LENGTH(sizeof packet.route))
		return true;
	/* An error means that there is no route, and then the dial fails. */
	return packet.header.nlmsg_type == RTM_NEWROUTE && packet.route.rtm_type != RTN_UNICAST;
}
