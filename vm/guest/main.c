/* paddock-guest is the first process of a virtual machine, and stays root there.
 *
 * It is to the guest what the monitor is to a host: it makes a container with the same backend, and
 * does what protocol/guest.h asks. So a payload has to break out of that container before it can
 * even speak for the guest. Nothing on the host relies on that. */
#include "base/credentials.h"
#include "base/fd.h"
#include "sandbox/container/container.h"
#include "sandbox/host/cgroup/leaf.h"
#include "transfer/inside.h"
#include "vm/guest/boot.h"
#include "vm/guest/commands.h"
#include "vm/guest/network.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/random.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* No command has this number. */
#define COPIES_LEAF UINT_MAX

enum { MAX_DESCRIPTORS = 4096 };

struct guest {
	struct guest_setup setup;
	struct cgroup cgroup;
	struct sandbox_grant grant;
	struct commands commands;
	/* The leaf in which copies are served, once there has been one. */
	bool has_copies_leaf;
	struct cgroup_fds copies_leaf;
};

static int create_sandbox(struct guest *guest, struct error *err)
{
	struct commands *commands = &guest->commands;
	const struct sandbox_spec *spec = &guest->setup.spec;
	AUTO_LIST struct list notes = {0};
	TRY(boot_finish(&guest->setup, err));
	commands->is_gated = guest->setup.network == NETWORK_GATED;
	TRY(cgroup_choose(&guest->cgroup, &(struct cgroup_request){.name = "paddock"}, err));
	TRY(cgroup_create(&guest->cgroup, &spec->limits, err));
	TRY(container_backend.create(spec, &guest->grant, &commands->sandbox, &notes, err));
	return usage_watch(&commands->usage, spec, commands->sandbox, err);
}

static int start_command(struct guest *guest, const struct mux_frame *frame, struct error *err)
{
	AUTO_PACK struct pack pack = {.is_received = true};
	AUTO(guest_command_free) struct guest_command command = {0};
	buffer_add(&pack.bytes, frame->body, frame->size);
	if (frame->kind == GUEST_START)
		guest_setup_pack(&pack, &guest->setup);
	guest_command_pack(&pack, &command);
	if (!pack_is_finished(&pack))
		return error_set(err, EPROTO, "paddock-guest is of another version than paddock");
	if (frame->kind == GUEST_START)
		TRY(create_sandbox(guest, err));
	commands_start(&guest->commands, frame, &command);
	return 0;
}

static int take_time_and_seed(const struct mux_frame *frame, struct error *err)
{
	struct guest_go go;
	struct {
		int bits, size;
		uint8_t bytes[sizeof go.seed];
	} entropy = {.bits = 8 * sizeof go.seed, .size = sizeof go.seed};
	memcpy(&go, frame->body, sizeof go);
	memcpy(entropy.bytes, go.seed, sizeof go.seed);
	AUTO_CLOSE int random = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
	if (clock_settime(CLOCK_REALTIME, &go.now) < 0 ||
	    ioctl(random, RNDADDENTROPY, &entropy) < 0 || ioctl(random, RNDRESEEDCRNG) < 0)
		return error_system(err, "the guest cannot take the host's time and randomness");
	return 0;
}

/* The copy's process has the payload's rights, and the files that it writes count as its memory. */
static int start_copy(struct guest *guest, struct error *err)
{
	struct sandbox *sandbox = guest->commands.sandbox;
	AUTO_CLOSE int top = sandbox->ops->open_view(sandbox, VIEW_ROOT, err);
	TRY(top);
	if (!guest->has_copies_leaf)
		TRY(leaf_create(&guest->cgroup, COPIES_LEAF, 0, &guest->copies_leaf, err));
	guest->has_copies_leaf = true;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	AUTO_CLOSE int theirs = ends[1];
	if (cgroup_fork(&guest->copies_leaf, 0, NULL) != 0)
		return ends[0];
	if (dup2(top, STDIN_FILENO) >= 0 && dup2(theirs, STDOUT_FILENO) >= 0 &&
	    close_range(STDERR_FILENO, ~0U, 0) == 0 && credentials_drop(GUEST_PAYLOAD_ID, err) == 0)
		inside_serve(STDIN_FILENO, STDOUT_FILENO);
	_exit(0);
}

static int take_frame(void *owner, const struct mux_frame *frame, struct error *err)
{
	struct guest *guest = owner;
	struct mux *mux = guest->commands.mux;
	if (frame->kind == GUEST_START || frame->kind == GUEST_EXEC)
		return start_command(guest, frame, err);
	if (frame->kind == GUEST_GO)
		TRY(take_time_and_seed(frame, err));
	if (frame->kind == GUEST_CONNECT)
		mux_attach(mux, frame->value, network_connect((uint16_t)frame->id));
	else if (frame->kind == GUEST_COPY)
		mux_attach(mux, frame->value, start_copy(guest, err));
	else
		return commands_take_frame(&guest->commands, frame, err);
	return 0;
}

/* The kernel reaps this process's children, whose channels say all that matters of their end. */
static int open_signals(struct error *err)
{
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, USAGE_SIGNAL);
	int signals = signalfd(-1, &blocked, SFD_CLOEXEC);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGCHLD, SIG_IGN);
	return signals < 0 ? error_system(err, "the guest cannot watch its signals") : signals;
}

/* Returns only on failure. The host ends the machine. */
static int serve(struct guest *guest, struct error *err)
{
	struct commands *commands = &guest->commands;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS});
	if ((guest->grant.init_program = open("/paddock-init", O_PATH | O_CLOEXEC)) < 0)
		return error_system(err, "the guest lacks paddock-init");
	int signals = open_signals(err);
	TRY(signals);
	int port = boot_open_port(err);
	TRY(port);
	commands->mux = mux_new(&(struct mux_spec){.input = port,
	                                           .output = port,
	                                           .max_size = GUEST_MAX_ORDER_SIZE,
	                                           .take = take_frame,
	                                           .owner = guest});
	for (;;) {
		struct signalfd_siginfo info;
		struct pollfd sources[COMMANDS_SOURCES + 1] = {
			[COMMANDS_SOURCES] = {signals, POLLIN}};
		int timeout_ms = commands_watch(commands, sources);
		TRY(mux_turn(commands->mux, sources, COUNT_OF(sources), timeout_ms, err));
		if (sources[COMMANDS_SOURCES].revents && read(signals, &info, sizeof info) > 0)
			usage_note_write(&commands->usage);
		commands_serve(commands, sources);
	}
}

int main(void)
{
	struct error err;
	struct guest guest = {.grant = {.cgroup = &guest.cgroup,
	                                .payload_id = GUEST_PAYLOAD_ID,
	                                .init_id = GUEST_INIT_ID,
	                                .downloads = -1}};
	if (getpid() != 1) {
		fputs("paddock-guest runs only as the first process of a virtual machine\n",
		      stderr);
		return EXIT_REFUSED;
	}
	serve(&guest, &err);
	fprintf(stderr, "%s\n", err.text);
	tcdrain(STDERR_FILENO);
	reboot(RB_AUTOBOOT);
	return EXIT_REFUSED;
}
