#include "gate/listen.h"

#include "base/fd.h"
#include "base/message.h"
#include "gate/admission.h"
#include "gate/dial.h"
#include "gate/http/serve.h"
#include "gate/site.h"
#include "gate/stub.h"
#include "gate/wire/syn.h"
#include "netns/layout.h"

#include <string.h>

enum { MAX_ACCEPTS_PER_TURN = 32 };

struct served_listener {
	struct gate *gate;
	enum listener_kind kind;
	uint16_t port;
};

/* The argument of a connection's task, which copies it before it first waits. */
struct accepted {
	const struct served_listener *listener;
	struct socket *socket;
};

static int ask_for_sandbox_socket(int family)
{
	struct message reply;
	int fd = -1;
	if (message_post(GATE_SOCKETS, GATE_SOCKET, family, "") == 0)
		message_receive(GATE_SOCKETS, &reply, &fd, 0);
	return fd;
}

/* The payload may listen on either loopback address. */
static void serve_published(struct connection *connection, uint16_t port)
{
	static const struct addresses loopback = {
		.items = {{AF_INET, {127, 0, 0, 1}}, {AF_INET6, {[15] = 1}}}, .count = 2};
	struct gate *gate = connection->gate;
	struct socket *inside =
		gate->is_closed ? NULL
				: dial_any(connection, &loopback, port, ask_for_sandbox_socket);
	if (inside)
		tunnel_start(&gate->tunnels, inside, mem_take(&connection->client.socket),
		             (struct meter){&gate->ledger.allowance, gate->published_bytes});
	else
		stream_abort(&connection->client);
}

static uint32_t dialled_address(const struct socket *socket)
{
	struct sockaddr_in local = {0};
	getsockname(socket->fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
	return ntohl(local.sin_addr.s_addr);
}

static void serve_stream(struct connection *connection, uint16_t port)
{
	uint32_t address = dialled_address(connection->client.socket);
	connection->target = (struct target){names_host(&connection->gate->names, address), port};
	bool for_proxy = address == LAYOUT_GATE && port == LAYOUT_PROXY_PORT;
	if (address == LAYOUT_GATE && port == LAYOUT_DNS_PORT)
		stub_serve_stream(connection);
	else if (!for_proxy || serve_proxy(connection))
		site_serve(connection);
}

static void serve(struct task *task, void *argument)
{
	struct accepted accepted = *(struct accepted *)argument;
	struct connection connection = {.gate = accepted.listener->gate,
	                                .task = task,
	                                .client = {.socket = accepted.socket}};
	connection.gate->handled++;
	if (accepted.listener->kind == LISTENER_PUBLISHED)
		serve_published(&connection, accepted.listener->port);
	else
		serve_stream(&connection, accepted.listener->port);
	stream_close(&connection.client);
	stream_close(&connection.site);
	connection.gate->handled--;
}

static bool accept_one(const struct served_listener *listener, int fd)
{
	struct gate *gate = listener->gate;
	struct accepted accepted = {
		listener,
		socket_adopt(&gate->loop, accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC))};
	if (!accepted.socket)
		return false;
	if (gate->handled + gate->tunnels.open < gate->max_connections &&
	    task_spawn(&gate->tasks, serve, &accepted))
		return true;
	ledger_hit_limit(&gate->ledger, GATE_LIMIT_CONNECTIONS);
	struct target target = {names_host(&gate->names, dialled_address(accepted.socket)),
	                        listener->port};
	ledger_refuse(&gate->ledger, &target, DENIAL_LIMIT, 0);
	socket_reset(accepted.socket);
	socket_close(&accepted.socket);
	return true;
}

/* The reset must come from the address that the payload dialled. */
static void send_reset(int fd, const struct syn *syn)
{
	struct tcphdr reset = syn_reset(syn);
	struct sockaddr_in to = {.sin_family = AF_INET, .sin_addr = {htonl(syn->from)}};
	struct in_pktinfo from = {.ipi_spec_dst = {htonl(syn->to)}};
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof from)];
	} control = {.header = {.cmsg_len = CMSG_LEN(sizeof from),
	                        .cmsg_level = IPPROTO_IP,
	                        .cmsg_type = IP_PKTINFO}};
	memcpy(CMSG_DATA(&control.header), &from, sizeof from);
	struct msghdr packet = {.msg_name = &to,
	                        .msg_namelen = sizeof to,
	                        .msg_iov = &(struct iovec){&reset, sizeof reset},
	                        .msg_iovlen = 1,
	                        .msg_control = &control,
	                        .msg_controllen = sizeof control};
	sendmsg(fd, &packet, 0);
}

/* Records and resets a connection that no listener takes. False if no packet was waiting. */
static bool refuse_syn(struct gate *gate, int fd)
{
	uint8_t packet[128];
	struct syn syn;
	ssize_t size = recv(fd, packet, sizeof packet, 0);
	if (size < 0 || !syn_read(packet, (size_t)size, &syn))
		return size >= 0;
	struct target target = {names_host(&gate->names, syn.to), syn.to_port};
	enum denial_reason denial = admission_judge(gate, &target, &(unsigned){SCHEME_ANY});
	ledger_refuse(&gate->ledger, &target, denial ? denial : DENIAL_PORT, 0);
	send_reset(fd, &syn);
	return true;
}

/* Serves one datagram, SYN or connection. False if none was waiting. */
static bool serve_one(const struct served_listener *listener, int fd)
{
	if (listener->kind == LISTENER_DNS)
		return stub_answer_datagram(listener->gate, fd);
	if (listener->kind == LISTENER_UNLISTED)
		return refuse_syn(listener->gate, fd);
	return accept_one(listener, fd);
}

static void on_ready(struct socket *socket, int events)
{
	struct served_listener *listener = socket->owner;
	if (events < 0)
		socket_want(socket, UV_READABLE, on_ready, listener);
	for (int taken = 0; taken < MAX_ACCEPTS_PER_TURN; taken++)
		if (!serve_one(listener, socket->fd))
			break;
}

void listen_add(struct gate *gate, int fd, enum listener_kind kind, uint16_t port)
{
	struct served_listener *listener = mem_alloc(sizeof *listener);
	*listener = (struct served_listener){.gate = gate, .kind = kind, .port = port};
	socket_want(mem_check(socket_adopt(&gate->loop, fd)), UV_READABLE, on_ready, listener);
}
