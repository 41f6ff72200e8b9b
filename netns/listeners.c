#include "netns/listeners.h"

#include "base/fd.h"
#include "netns/layout.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

enum { BACKLOG = 4096, DROP = 0, KEEP = INT32_MAX };
enum { MAX_PROGRAM_LENGTH = 2 * (LISTENERS_MAX_ADDRESSES + LISTENERS_MAX_PORTS) + 32 };

#define LOAD_DESTINATION \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)SKF_NET_OFF + offsetof(struct iphdr, daddr))
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ADD(program, ...) \
	add(program, (struct sock_filter[]){__VA_ARGS__}, \
	    COUNT_OF(((struct sock_filter[]){__VA_ARGS__})))

struct program {
	struct sock_filter code[MAX_PROGRAM_LENGTH];
	unsigned short length;
};

static void add(struct program *program, const struct sock_filter *code, size_t count)
{
	for (size_t i = 0; i < count; i++)
		program->code[program->length++] = code[i];
}

/* Returns `verdict` unless the packet is for an address that the gate serves. */
static void add_unless_served(struct program *program, const struct openings *openings,
                              uint32_t verdict)
{
	ADD(program, LOAD_DESTINATION, IF_EQUAL(LAYOUT_GATE, 0, 1),
	    BPF_STMT(BPF_LD | BPF_IMM, LAYOUT_NAMES));
	for (size_t i = 0; i < openings->address_count; i++)
		ADD(program, IF_EQUAL(openings->addresses[i], 0, 1),
		    BPF_STMT(BPF_LD | BPF_IMM, LAYOUT_NAMES));
	ADD(program, BPF_STMT(BPF_ALU | BPF_AND | BPF_K, LAYOUT_NAMES_MASK),
	    IF_EQUAL(LAYOUT_NAMES, 1, 0), RETURN(verdict));
}

static int attach(int fd, struct program *program)
{
	struct sock_fprog filter = {program->length, program->code};
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

int listeners_open_bound(int type, uint32_t address, uint16_t port)
{
	struct sockaddr_in local = {AF_INET, htons(port), {htonl(address)}};
	AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
	    bind(fd, (struct sockaddr *)&local, sizeof local) < 0)
		return -errno;
	/* Accepted sockets inherit the option. */
	if (type == SOCK_STREAM && (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
	                            listen(fd, BACKLOG) < 0))
		return -errno;
	return fd_take(&fd);
}

int listeners_open_stream(const struct openings *openings, uint16_t port, struct error *err)
{
	struct program program = {.length = 0};
	if (openings) {
		add_unless_served(&program, openings, DROP);
		ADD(&program, RETURN(KEEP));
	}
	AUTO_CLOSE int fd =
		listeners_open_bound(SOCK_STREAM, openings ? INADDR_ANY : LAYOUT_GATE, port);
	if (fd < 0 || (openings && attach(fd, &program) < 0))
		return error_system(err, "cannot listen for the payload on port %u", port);
	return fd_take(&fd);
}

int listeners_open_dns(struct error *err)
{
	int fd = listeners_open_bound(SOCK_DGRAM, LAYOUT_GATE, LAYOUT_DNS_PORT);
	return fd < 0 ? error_system(err, "cannot listen for the payload's DNS queries") : fd;
}

#define LOAD_TCP(size, offset) BPF_STMT(BPF_LD | (size) | BPF_IND, offset)

int listeners_open_unlisted(const struct openings *openings, struct error *err)
{
	enum {
		PORT_AT = offsetof(struct tcphdr, th_dport),
		FLAGS_AT = offsetof(struct tcphdr, th_flags)
	};
	struct program program = {.length = 0};
	ADD(&program, BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), LOAD_TCP(BPF_B, FLAGS_AT),
	    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK), IF_EQUAL(TH_SYN, 1, 0),
	    RETURN(DROP));
	add_unless_served(&program, openings, KEEP);
	ADD(&program, LOAD_DESTINATION, IF_EQUAL(LAYOUT_GATE, 0, 4), LOAD_TCP(BPF_H, PORT_AT),
	    IF_EQUAL(LAYOUT_DNS_PORT, 1, 0), IF_EQUAL(LAYOUT_PROXY_PORT, 0, 1), RETURN(DROP),
	    LOAD_TCP(BPF_H, PORT_AT));
	for (size_t i = 0; i < openings->port_count; i++)
		ADD(&program, IF_EQUAL(openings->ports[i], 0, 1), RETURN(DROP));
	ADD(&program, RETURN(KEEP));
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
	if (fd < 0 || attach(fd, &program) < 0)
		return error_system(err, "cannot open a raw socket beside the sandbox");
	return fd_take(&fd);
}

int listeners_add(struct listeners *listeners, int fd, enum listener_kind kind, uint16_t port)
{
	TRY(fd);
	listeners->items =
		mem_resize(listeners->items, listeners->count + 1, sizeof *listeners->items);
	listeners->items[listeners->count++] = (struct listener){fd, kind, port};
	return 0;
}
