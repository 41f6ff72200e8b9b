/* Written as BPF because libseccomp can neither say "none of these values" nor compare one half
 * of an argument, and the kernel reads only the low half of an `int`. */
#include "sandbox/seccomp/fixed.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_LONG__ != 8
#error "the fixed filter is written for 64-bit little-endian machines"
#endif

#ifndef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define REFUSE(code) RETURN(SECCOMP_RET_ERRNO | (code))
#define PASS_IF(value) IF_EQUAL(value, 0, 1), RETURN(FILTER_UNDECIDED)
#define REFUSE_IF(value, code) IF_EQUAL(value, 0, 1), REFUSE(code)
#define ONLY_FOR(syscall) LOAD(nr), IF_EQUAL(syscall, 1, 0), RETURN(FILTER_UNDECIDED)
#define APPEND(filter, code) filter_append(filter, code, COUNT_OF(code))

enum { SOCKET_TYPE_MASK = 0xf };

static const struct sock_filter forbidden_calls[] = {
	LOAD(nr),
	/* A nested user namespace would let the payload reach filesystem code and undo masks. */
	REFUSE_IF(SYS_mount, EPERM),
	REFUSE_IF(SYS_umount2, EPERM),
	REFUSE_IF(SYS_pivot_root, EPERM),
	REFUSE_IF(SYS_open_tree, EPERM),
	REFUSE_IF(SYS_open_tree_attr, EPERM),
	REFUSE_IF(SYS_move_mount, EPERM),
	REFUSE_IF(SYS_fsopen, EPERM),
	REFUSE_IF(SYS_fsconfig, EPERM),
	REFUSE_IF(SYS_fsmount, EPERM),
	REFUSE_IF(SYS_fspick, EPERM),
	REFUSE_IF(SYS_mount_setattr, EPERM),
	/* Work submitted to a ring is not seen by seccomp. */
	REFUSE_IF(SYS_io_uring_setup, EPERM),
	REFUSE_IF(SYS_io_uring_enter, EPERM),
	REFUSE_IF(SYS_io_uring_register, EPERM),
	/* Kernel keyrings belong to a uid, and would outlive the run that leased it. */
	REFUSE_IF(SYS_add_key, EPERM),
	REFUSE_IF(SYS_request_key, EPERM),
	REFUSE_IF(SYS_keyctl, EPERM),
	REFUSE_IF(SYS_bpf, EPERM),
	/* clone3's flags are in memory, which no filter can read. libc then uses clone. */
	REFUSE_IF(SYS_clone3, ENOSYS),
};

/* Both ioctls can inject input into a terminal. */
static const struct sock_filter terminal_input[] = {
	ONLY_FOR(SYS_ioctl),
	LOAD(args[1]),
	REFUSE_IF(TIOCSTI, EPERM),
	REFUSE_IF(TIOCLINUX, EPERM),
};

static const struct sock_filter socket_pairs[] = {
	ONLY_FOR(SYS_socketpair),
	LOAD(args[0]),
	PASS_IF(AF_UNIX),
	REFUSE(EPERM),
};

/* Other families and protocols are rarely used kernel code, and vsock ignores namespaces. */
static const struct sock_filter sockets[] = {
	ONLY_FOR(SYS_socket),
	LOAD(args[0]),
	PASS_IF(AF_UNIX),
	IF_EQUAL(AF_NETLINK, 0, 6),
	LOAD(args[2]),
	PASS_IF(NETLINK_ROUTE),
	PASS_IF(NETLINK_KOBJECT_UEVENT),
	REFUSE(EPERM),
	IF_EQUAL(AF_INET, 2, 0),
	IF_EQUAL(AF_INET6, 1, 0),
	REFUSE(EPERM),
	LOAD(args[1]),
	BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SOCKET_TYPE_MASK),
	IF_EQUAL(SOCK_STREAM, 2, 0),
	IF_EQUAL(SOCK_DGRAM, 1, 0),
	REFUSE(EPERM),
	LOAD(args[2]),
	PASS_IF(IPPROTO_IP),
	PASS_IF(IPPROTO_TCP),
	PASS_IF(IPPROTO_UDP),
	REFUSE(EPERM),
};

/* ENOSYS for unknown recent calls, and for the x32 ABI, whose numbers have bit 30 set. */
static void append_unknown_calls(struct filter *filter, const bool known[FIXED_SYSCALL_END])
{
	struct sock_filter code[2 + FIXED_SYSCALL_END - FIXED_FIRST_RECENT + 1] = {
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIXED_FIRST_RECENT, 0, 0),
	};
	size_t length = 2;
	for (uint32_t number = FIXED_FIRST_RECENT; number < FIXED_SYSCALL_END; number++)
		if (known[number] && length < UINT8_MAX)
			code[length++] = (struct sock_filter)IF_EQUAL(number, 0, 0);
	code[length++] = (struct sock_filter)REFUSE(ENOSYS);
	code[1].jf = (uint8_t)(length - 2);
	for (size_t i = 2; i < length - 1; i++)
		code[i].jt = (uint8_t)(length - i - 1);
	filter_append(filter, code, length);
}

void fixed_append(struct filter *filter, const bool known[FIXED_SYSCALL_END])
{
	const struct sock_filter native_only[] = {
		LOAD(arch),
		IF_EQUAL(seccomp_arch_native(), 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
	};
	APPEND(filter, native_only);
	APPEND(filter, forbidden_calls);
	APPEND(filter, terminal_input);
	APPEND(filter, socket_pairs);
	APPEND(filter, sockets);
	append_unknown_calls(filter, known);
}
