/* Uses libnl's core alone: its routing library takes longer to load than all of this to run. */
#include "netns/links/link.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <sys/ioctl.h>

enum { CREATE = NLM_F_CREATE | NLM_F_EXCL, MAX_PACKET_SIZE = 65535 };

int link_open(struct nl_sock **links, struct error *err)
{
	*links = mem_check(nl_socket_alloc());
	int result = nl_connect(*links, NETLINK_ROUTE);
	if (result < 0)
		return error_set(err, EIO, "cannot open a netlink socket: %s", nl_geterror(result));
	return 0;
}

void link_close(struct nl_sock **links)
{
	nl_socket_free(mem_take(links));
}

/* A message has room for a page, so nothing that is added here can fail. */
static struct nl_msg *begin(int type, int flags, void *header, size_t size)
{
	struct nl_msg *request = mem_check(nlmsg_alloc_simple(type, flags));
	nlmsg_append(request, header, size, NLMSG_ALIGNTO);
	return request;
}

static int perform(struct nl_sock *links, struct nl_msg *request, const char *action,
                   struct error *err)
{
	int result = nl_send_sync(links, request);
	if (result >= 0)
		return 0;
	return error_set(err, result == -NLE_OPNOTSUPP ? EOPNOTSUPP : EIO, "cannot %s: %s", action,
	                 nl_geterror(result));
}

int link_set_up(struct nl_sock *links, int index, struct error *err)
{
	struct ifinfomsg link = {.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	return perform(links, begin(RTM_NEWLINK, 0, &link, sizeof link), "bring a link up", err);
}

/* The default is a queue for each CPU, which takes time to make. */
static void describe_end(struct nl_msg *request, struct link_end end)
{
	nla_put_string(request, IFLA_IFNAME, end.name);
	nla_put_u32(request, IFLA_MTU, MAX_PACKET_SIZE);
	nla_put_u32(request, IFLA_NUM_TX_QUEUES, 1);
	nla_put_u32(request, IFLA_NUM_RX_QUEUES, 1);
}

int link_add_pair(struct nl_sock *links, struct link_end end, struct link_end peer,
                  int peer_namespace, struct error *err)
{
	struct ifinfomsg link = {.ifi_index = end.index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	struct ifinfomsg other = {.ifi_index = peer.index};
	struct nl_msg *request = begin(RTM_NEWLINK, CREATE, &link, sizeof link);
	describe_end(request, end);
	struct nlattr *info = nla_nest_start(request, IFLA_LINKINFO);
	nla_put_string(request, IFLA_INFO_KIND, "veth");
	struct nlattr *data = nla_nest_start(request, IFLA_INFO_DATA);
	struct nlattr *peer_info = nla_nest_start(request, VETH_INFO_PEER);
	nlmsg_append(request, &other, sizeof other, NLMSG_ALIGNTO);
	describe_end(request, peer);
	if (peer_namespace >= 0)
		nla_put_u32(request, IFLA_NET_NS_FD, (uint32_t)peer_namespace);
	nla_nest_end(request, peer_info);
	nla_nest_end(request, data);
	nla_nest_end(request, info);
	if (perform(links, request, "make a veth pair", err) < 0)
		return error_remedy(err, "load the veth module");
	return 0;
}

int link_add_tap(struct nl_sock *links, struct link_end end, int *tap, struct error *err)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
	snprintf(request.ifr_name, sizeof request.ifr_name, "%s", end.name);
	if ((*tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC)) >= 0 &&
	    ioctl(*tap, TUNSETIFINDEX, &end.index) == 0 && ioctl(*tap, TUNSETIFF, &request) == 0)
		return link_set_up(links, end.index, err);
	error_fill(err, 0, "cannot make a TAP device with /dev/net/tun");
	return error_remedy(err, "load the tun module");
}

int link_add_address(struct nl_sock *links, int index, uint32_t address, uint8_t prefix,
                     struct error *err)
{
	struct ifaddrmsg header = {
		.ifa_family = AF_INET, .ifa_prefixlen = prefix, .ifa_index = (unsigned)index};
	struct nl_msg *request = begin(RTM_NEWADDR, CREATE, &header, sizeof header);
	nla_put_u32(request, IFA_LOCAL, htonl(address));
	return perform(links, request, "add an address", err);
}

int link_add_route(struct nl_sock *links, struct link_route route, struct error *err)
{
	struct rtmsg header = {
		.rtm_family = AF_INET,
		.rtm_dst_len = route.prefix,
		.rtm_table = route.in_local_table ? RT_TABLE_LOCAL : RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = route.is_local  ? RT_SCOPE_HOST
	                     : route.gateway ? RT_SCOPE_UNIVERSE
	                                     : RT_SCOPE_LINK,
		.rtm_type = route.is_local ? RTN_LOCAL : RTN_UNICAST,
	};
	struct nl_msg *request = begin(RTM_NEWROUTE, CREATE, &header, sizeof header);
	nla_put_u32(request, RTA_DST, htonl(route.destination));
	nla_put_u32(request, RTA_OIF, (uint32_t)route.index);
	if (route.gateway)
		nla_put_u32(request, RTA_GATEWAY, htonl(route.gateway));
	/* No route leaves the machine. BBR, a common default, would pace packets with timers. */
	struct nlattr *metrics = nla_nest_start(request, RTA_METRICS);
	nla_put_string(request, RTAX_CC_ALGO, "reno");
	nla_nest_end(request, metrics);
	return perform(links, request, "add a route", err);
}
