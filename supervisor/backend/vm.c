#include "supervisor/backend/vm.h"

#include "base/fd.h"
#include "protocol/guest.h"
#include "sandbox/vm/guest.h"
#include "supervisor/client/helper.h"
#include "transfer/frame.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct vm {
	struct sandbox sandbox;
	struct client *monitor;
	const struct vm_design *design;
	struct sandbox *outer;
	/* paddock-vm, whose channel and pidfd the caller of `start` has; and protocol/vm.h's
	 * descriptors of the same names. */
	struct child helper;
	int requests, usage;
	uint32_t next_stream;
	/* The next command's streams: the helper's ends, and what the guest is to make. */
	int streams[3];
	struct guest_command next;
	bool is_frozen;
};

/* Of a frame for the guest; see protocol/guest.h. */
struct frame_head {
	uint32_t kind, id, value;
};

static struct vm *vm_of(struct sandbox *sandbox)
{
	return (struct vm *)sandbox;
}

static int ask(const struct vm *vm, struct message request, int fd, struct error *err)
{
	return message_send(vm->requests, &request, fd) < 0
	               ? error_system(err, "cannot reach the virtual machine")
	               : 0;
}

static int send_frame(const struct vm *vm, struct frame_head head, const void *body, size_t size,
                      struct error *err)
{
	AUTO_CLOSE int file = size ? fd_from_memory(body, size) : -1;
	if (size && file < 0)
		return error_system(err, "cannot write to the virtual machine");
	return ask(vm, (struct message){VM_FRAME, {head.kind, head.id, head.value}}, file, err);
}

/* The guest and the helper go on waiting after a request that was lost, so they are ended. */
static void send_or_kill(const struct vm *vm, struct frame_head head, const void *body, size_t size)
{
	if (send_frame(vm, head, body, size, &(struct error){0}) < 0)
		vm->outer->ops->signal(vm->outer, SIGKILL);
}

static int open_places(struct sandbox *sandbox, int places[SCRATCH_PLACES], struct error *err)
{
	struct sandbox *outer = vm_of(sandbox)->outer;
	int result = outer->ops->open_places(outer, places, err);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (!machine_shares_place(place))
			fd_close(&places[place]);
	return result;
}

static void close_streams(struct vm *vm)
{
	for (size_t i = 0; i < COUNT_OF(vm->streams); i++)
		fd_close(&vm->streams[i]);
	vm->next = (struct guest_command){0};
}

/* A terminal is known by the inode of the socket that stands for it. */
static uint32_t terminal_of(int end)
{
	struct stat status;
	return fstat(end, &status) < 0 ? 0 : (uint32_t)status.st_ino;
}

static int make_socket(struct vm *vm, bool is_terminal, int ends[3])
{
	int pair[2];
	TRY(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	vm->streams[STDOUT_FILENO] = pair[0];
	ends[STDOUT_FILENO] = pair[1];
	vm->next.terminal = terminal_of(pair[1]);
	return is_terminal ? ends[STDIN_FILENO] = fcntl(pair[1], F_DUPFD_CLOEXEC, 0) : 0;
}

static int make_pipes(struct vm *vm, int count, int ends[3])
{
	for (int i = 0; i < count; i++) {
		int pair[2];
		TRY(pipe2(pair, O_CLOEXEC));
		vm->streams[i] = pair[i != STDIN_FILENO];
		ends[i] = pair[i == STDIN_FILENO];
	}
	return 0;
}

static int open_streams(struct sandbox *sandbox, enum stream_kind kind, int ends[3],
                        struct error *err)
{
	struct vm *vm = vm_of(sandbox);
	close_streams(vm);
	vm->next.streams = kind;
	int result = kind == STREAMS_TERMINAL || kind == STREAMS_SOCKET
	                     ? make_socket(vm, kind == STREAMS_TERMINAL, ends)
	                     : make_pipes(vm, kind == STREAMS_MERGED ? 2 : 3, ends);
	return result < 0 ? error_system(err, "cannot make pipes for the payload") : 0;
}

static int set_terminal(struct sandbox *sandbox, int end, const struct termios *modes,
                        const struct winsize *size)
{
	struct vm *vm = vm_of(sandbox);
	uint32_t terminal = terminal_of(end);
	if (terminal != vm->next.terminal && size)
		return send_frame(vm, (struct frame_head){GUEST_RESIZE, terminal}, size,
		                  sizeof *size, &(struct error){0});
	vm->next.has_modes |= modes != NULL;
	if (modes)
		vm->next.modes = *modes;
	if (size)
		vm->next.size = *size;
	return 0;
}

/* Sends the command with the streams that have been made for it. `channel` may be -1. */
static int send_command(struct vm *vm, enum guest_frame kind, const struct sandbox_command *command,
                        int channel, struct error *err)
{
	struct guest_command wanted = vm->next;
	wanted.words = *command->words;
	wanted.variables = command->variables ? *command->variables : (struct list){0};
	wanted.input = (char *)command->input;
	wanted.workdir = (char *)command->workdir;
	wanted.is_first_victim = command->is_first_victim;
	wanted.reports_programs = command->reports_programs;
	wanted.reports_denials = command->reports_denials;
	AUTO_PACK struct pack pack = {0};
	if (kind == GUEST_START)
		buffer_add(&pack.bytes, vm->design->setup.data, vm->design->setup.length);
	guest_command_pack(&pack, &wanted);
	if (pack.bytes.length > GUEST_MAX_ORDER_SIZE)
		return error_set(err, E2BIG,
		                 "the command and its files are too large for a virtual machine");
	uint32_t first = vm->next_stream;
	vm->next_stream += COUNT_OF(vm->streams);
	for (uint32_t i = 0; i < COUNT_OF(vm->streams); i++)
		if (vm->streams[i] >= 0)
			TRY(ask(vm, (struct message){VM_STREAM, {first + i}}, vm->streams[i], err));
	close_streams(vm);
	if (channel >= 0)
		TRY(ask(vm, (struct message){VM_COMMAND, {command->number}}, channel, err));
	struct frame_head head = {kind, command->number, first};
	return send_frame(vm, head, pack.bytes.data, pack.bytes.length, err);
}

static int start_helper(struct vm *vm, const struct child *outer_init, const int qemu_streams[3],
                        struct error *err)
{
	int pair[2];
	TRY(message_pair(pair, err));
	vm->requests = pair[0];
	AUTO_CLOSE int requests = pair[1];
	if ((vm->usage = fd_from_memory("", 0)) < 0)
		return error_system(err, "cannot make a file in memory for the virtual machine");
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_count(settings, "lifetime_ms", vm->design->lifetime_ms);
	json_set_count(settings, "boot_ms", vm->design->boot_ms);
	const int fds[VM_FD_END - HELPER_FIRST_OWN_FD] = {
		outer_init->channel, outer_init->pidfd, qemu_streams[0], qemu_streams[1],
		qemu_streams[2],     requests,          vm->usage};
	struct helper_spec spec = {.start = MONITOR_START_VM,
	                           .settings = settings,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	return helper_start(vm->monitor, &spec, &vm->helper, err);
}

/* A socket of `connect` then reaches the helper, which passes the connection on to the guest. */
static int listen_for_guest(const struct vm *vm, uint16_t port, struct error *err)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
	                              .sin_port = htons(port),
	                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
	AUTO_CLOSE int fd = vm->outer->ops->connect(vm->outer, AF_INET, err);
	TRY(fd);
	if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_system(err, "cannot listen for port %u of the virtual machine", port);
	return ask(vm, (struct message){VM_LISTENER, {port}}, fd, err);
}

struct qemu_ends {
	int streams[3];
	struct child init;
};

static void close_qemu_ends(struct qemu_ends *ends)
{
	for (size_t i = 0; i < COUNT_OF(ends->streams); i++)
		fd_close(&ends->streams[i]);
	child_close(&ends->init);
}

static int start(struct sandbox *sandbox, const struct sandbox_command *command, struct child *init,
                 struct listeners *listeners, struct error *err)
{
	struct vm *vm = vm_of(sandbox);
	struct sandbox *outer = vm->outer;
	AUTO(close_qemu_ends) struct qemu_ends qemu = {.streams = {-1, -1, -1}, .init = CHILD_NONE};
	TRY(outer->ops->open_streams(outer, STREAMS_PIPES, qemu.streams, err));
	TRY(outer->ops->start(outer, &(struct sandbox_command){.words = &vm->design->qemu},
	                      &qemu.init, listeners, err));
	TRY(start_helper(vm, &qemu.init, qemu.streams, err));
	*init = vm->helper;
	vm->helper.pidfd = vm->helper.channel = -1;
	int result = 0;
	for (size_t i = 0; i < vm->design->port_count && result == 0; i++)
		result = listen_for_guest(vm, vm->design->ports[i], err);
	if (result == 0)
		result = send_command(vm, GUEST_START, command, -1, err);
	/* If the outer sandbox has failed already, the helper's own message has the cause. */
	return result == -EPIPE || result == -ECONNRESET || result == -ESRCH ? 0 : result;
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct child *child,
                struct error *err)
{
	struct vm *vm = vm_of(sandbox);
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	TRY(send_command(vm, GUEST_EXEC, command, theirs, err));
	*child = (struct child){.pid = vm->helper.pid, .pidfd = -1, .channel = fd_take(&ours)};
	return 0;
}

static void dismiss(struct sandbox *sandbox, struct child *child)
{
	(void)sandbox;
	child_close(child);
}

/* Before the guest's first word, the file is empty. */
static struct guest_usage read_claims(const struct vm *vm)
{
	struct guest_usage claims;
	return pread(vm->usage, &claims, sizeof claims, 0) == sizeof claims
	               ? claims
	               : (struct guest_usage){0};
}

static bool ran_out_of_memory(struct sandbox *sandbox, unsigned number)
{
	struct guest_usage claims = read_claims(vm_of(sandbox));
	for (size_t i = 0; i < COUNT_OF(claims.out_of_memory); i++)
		if (claims.out_of_memory[i] == number)
			return true;
	return false;
}

static int end_command(struct sandbox *sandbox, unsigned number, struct error *err)
{
	(void)err;
	send_or_kill(vm_of(sandbox), (struct frame_head){GUEST_END_COMMAND, number}, NULL, 0);
	return 0;
}

static int open_view(struct sandbox *sandbox, enum sandbox_view view, struct error *err)
{
	struct sandbox *outer = vm_of(sandbox)->outer;
	return outer->ops->open_view(outer, view, err);
}

/* A paused guest would keep the copy waiting, so the socket then has a refusal. */
static int open_copy(struct sandbox *sandbox, struct error *err)
{
	struct vm *vm = vm_of(sandbox);
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_system(err, "cannot make a socket pair");
	AUTO_CLOSE int collectors = pair[0];
	AUTO_CLOSE int guests = pair[1];
	uint32_t stream = vm->next_stream++;
	if (vm->is_frozen) {
		frame_fail(guests,
		           &(struct error){EBUSY,
		                           "of a paused virtual machine, only " ROOT_DOWNLOADS
		                           " can be copied; resume it first"});
		return fd_take(&collectors);
	}
	TRY(ask(vm, (struct message){VM_STREAM, {stream}}, guests, err));
	TRY(send_frame(vm, (struct frame_head){.kind = GUEST_COPY, .value = stream}, NULL, 0, err));
	return fd_take(&collectors);
}

static void send_signal(struct sandbox *sandbox, int number)
{
	struct vm *vm = vm_of(sandbox);
	if (number == SIGKILL)
		vm->outer->ops->signal(vm->outer, SIGKILL);
	else
		send_or_kill(vm,
		             (struct frame_head){.kind = GUEST_SIGNAL, .value = (uint32_t)number},
		             NULL, 0);
}

static int freeze(struct sandbox *sandbox, bool frozen, struct error *err)
{
	struct vm *vm = vm_of(sandbox);
	TRY(vm->outer->ops->freeze(vm->outer, frozen, err));
	vm->is_frozen = frozen;
	return 0;
}

static int make_inner_socket(struct sandbox *sandbox, int family, struct error *err)
{
	struct sandbox *outer = vm_of(sandbox)->outer;
	return outer->ops->connect(outer, family, err);
}

/* The processors' time is the host's measure of QEMU. The rest is the guest's word, within bounds.
 */
static int read_usage(struct sandbox *sandbox, struct resource_usage *usage, struct error *err)
{
	struct vm *vm = vm_of(sandbox);
	const struct resource_limits *limits = &vm->design->limits;
	struct guest_usage claims = read_claims(vm);
	TRY(vm->outer->ops->usage(vm->outer, usage, err));
	usage->memory_now = MIN(claims.memory_now, limits->memory);
	usage->memory_peak = MIN(claims.memory_peak, limits->memory);
	usage->pids_peak = MIN(claims.pids_peak, limits->pids);
	usage->oom_kills += claims.oom_kills > 0;
	usage->refused_forks = claims.refused_forks;
	usage->has_unsent_traffic = claims.has_unsent_traffic;
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (!machine_shares_place(place))
			usage->full_places |= claims.full_places & 1U << place;
	return 0;
}

/* The helper exits with 0 whenever the machine has ended, as after a kill of QEMU. */
static struct child_end wait_for_end(struct sandbox *sandbox)
{
	struct vm *vm = vm_of(sandbox);
	vm->outer->ops->wait(vm->outer);
	struct child_end end = helper_reap(vm->monitor, &vm->helper);
	return end.status ? end : (struct child_end){.status = SIGKILL};
}

static void destroy(struct sandbox *sandbox)
{
	struct vm *vm = vm_of(sandbox);
	helper_dismiss(vm->monitor, &vm->helper);
	sandbox_release(&vm->outer);
	close_streams(vm);
	fd_close(&vm->requests);
	fd_close(&vm->usage);
	free(vm);
}

static const struct sandbox_ops vm_ops = {
	.open_places = open_places,
	.open_streams = open_streams,
	.start = start,
	.exec = exec,
	.ran_out_of_memory = ran_out_of_memory,
	.end_command = end_command,
	.open_view = open_view,
	.signal = send_signal,
	.freeze = freeze,
	.connect = make_inner_socket,
	.usage = read_usage,
	.wait = wait_for_end,
	.destroy = destroy,
	.set_terminal = set_terminal,
	.dismiss = dismiss,
	.open_copy = open_copy,
};

struct sandbox *vm_create(struct client *monitor, const struct vm_design *design,
                          struct sandbox *outer)
{
	struct vm *vm = mem_alloc(sizeof *vm);
	*vm = (struct vm){.sandbox = {&vm_ops},
	                  .monitor = monitor,
	                  .design = design,
	                  .outer = outer,
	                  .helper = CHILD_NONE,
	                  .requests = -1,
	                  .usage = -1,
	                  .next_stream = 1,
	                  .streams = {-1, -1, -1}};
	return &vm->sandbox;
}
