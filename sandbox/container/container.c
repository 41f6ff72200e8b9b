#include "sandbox/container/container.h"

#include "base/credentials.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/text.h"
#include "netns/links/netns.h"
#include "sandbox/container/join.h"
#include "sandbox/container/landlock.h"
#include "sandbox/container/sources.h"
#include "sandbox/container/start.h"
#include "sandbox/container/streams.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/cgroup/leaf.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct container {
	struct sandbox sandbox;
	const struct sandbox_spec *spec;
	struct sandbox_grant *grant;
	/* The detached mounts, until PID 1 has them. */
	struct root root;
	/* Its devpts. */
	int terminals;
	/* The next command's descriptors, and whether its streams are a terminal. */
	int streams[SPEC_TAP + 1];
	bool has_terminal;
	/* The channel goes to the caller of `start`. The one here is for start.h's handover. */
	struct child init;
	int handed[HANDOVER_END];
	/* The host's folder beneath the workspace. */
	int workspace_source;
};

/* What a command's process needs until its exec. */
struct launch {
	struct payload payload;
	struct cgroup_fds cgroup_fds, leaf_fds;
	struct filter filter;
	struct list environment;
};

static struct container *container_of(struct sandbox *sandbox)
{
	return (struct container *)sandbox;
}

static void close_streams(struct container *container)
{
	for (size_t i = 0; i < COUNT_OF(container->streams); i++)
		fd_close(&container->streams[i]);
}

static int open_places(struct sandbox *sandbox, int places[SCRATCH_PLACES], struct error *err)
{
	const struct root *root = &container_of(sandbox)->root;
	for (size_t i = 0; i < root->count; i++) {
		const struct root_step *step = &root->steps[i];
		if (!step->capacity)
			continue;
		places[step->place] = openat(step->kind == ROOT_SCRATCH ? step->fd : step->upper,
		                             ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (places[step->place] < 0)
			return error_system(err, "cannot open %s", step->target);
	}
	return 0;
}

static int open_streams(struct sandbox *sandbox, enum stream_kind kind, int ends[3],
                        struct error *err)
{
	struct container *container = container_of(sandbox);
	close_streams(container);
	container->has_terminal = kind == STREAMS_TERMINAL;
	return streams_make(kind, container->terminals, container->grant->payload_id,
	                    container->streams, ends, err);
}

static void free_launch(struct launch *launch)
{
	for (size_t i = 0; i < COUNT_OF(launch->payload.streams); i++)
		fd_close(&launch->payload.streams[i]);
	cgroup_close_fds(&launch->cgroup_fds);
	cgroup_close_fds(&launch->leaf_fds);
	filter_free(&launch->filter);
	list_free(&launch->environment);
}

/* Fills all of `launch`, even after a failure. */
static int prepare_launch(struct container *container, const struct sandbox_command *command,
                          struct launch *launch, struct error *err)
{
	const struct sandbox_spec *spec = container->spec;
	if (command->variables)
		list_add_all(&launch->environment, command->variables);
	EACH (variable, spec->environment)
		spec_add_default(&launch->environment, *variable);
	if (container->has_terminal)
		spec_add_default(&launch->environment, "TERM=xterm");
	if (command->reports_programs)
		launch->filter = filter_asking(&spec->filter, command->reports_denials);
	launch->payload = (struct payload){
		.spec = spec,
		.command = command->words->items,
		.environment = launch->environment.items,
		.workdir = command->workdir ? command->workdir : spec->workdir,
		.input = command->input,
		.terminal = container->has_terminal,
		.filter = command->reports_programs ? &launch->filter : &spec->filter,
		.listens = command->reports_programs,
		.cgroup_fds = &launch->cgroup_fds,
		.leaf_fds = &launch->leaf_fds,
		.is_first_victim = command->is_first_victim,
		.keeps_groups = container->grant->payload_id == CREDENTIALS_ROOTLESS_USER,
	};
	launch->leaf_fds = CGROUP_FDS_NONE;
	for (size_t i = 0; i < COUNT_OF(container->streams); i++)
		launch->payload.streams[i] = fd_take(&container->streams[i]);
	/* The first process of an open sandbox runs nothing, and leaves its group to the leaves. */
	bool is_helper = !command->words->count && !container->init.pid;
	return cgroup_open_fds(is_helper ? &container->grant->cgroup->helpers
	                                 : sources_cgroup(spec, container->grant),
	                       &launch->cgroup_fds, err);
}

static int start_init(struct container *container, const struct sandbox_command *command,
                      int *channel, struct error *err)
{
	AUTO(free_launch) struct launch launch = {0};
	AUTO_CGROUP_FDS struct cgroup_fds helpers_cgroup = CGROUP_FDS_NONE;
	TRY(prepare_launch(container, command, &launch, err));
	TRY(cgroup_open_fds(&container->grant->cgroup->helpers, &helpers_cgroup, err));
	int handover[2];
	TRY(message_pair(handover, err));
	AUTO_CLOSE int ours = handover[0];
	AUTO_CLOSE int theirs = handover[1];
	struct container_start start = {.spec = container->spec,
	                                .grant = container->grant,
	                                .root = &container->root,
	                                .payload = &launch.payload,
	                                .init_cgroup = &helpers_cgroup,
	                                .handover = theirs};
	TRY(container_start(&start, &container->init, err));
	*channel = container->init.channel;
	container->init.channel = fd_take(&ours);
	root_free(&container->root);
	return 0;
}

static int start(struct sandbox *sandbox, const struct sandbox_command *command, struct child *init,
                 struct listeners *listeners, struct error *err)
{
	struct container *container = container_of(sandbox);
	const struct sandbox_spec *spec = container->spec;
	if (!container->root.count)
		return error_invalid(err, "the sandbox has been started already");
	bool is_gated = spec->network == NETWORK_GATED;
	if (is_gated && spec->runs_machine)
		TRY(netns_make_tap(&spec->openings, listeners, &container->streams[SPEC_TAP], err));
	TRY(start_init(container, command, &init->channel, err));
	init->pid = container->init.pid;
	if ((init->pidfd = fcntl(container->init.pidfd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_system(err, "cannot watch the sandbox's init");
	if (spec->network == NETWORK_DOWN || spec->network == NETWORK_OF_MACHINE)
		return 0;
	struct netns_spec network = {.pidfd = init->pidfd,
	                             .openings = is_gated && !spec->runs_machine ? &spec->openings
	                                                                         : NULL,
	                             .looks_online = spec->network == NETWORK_DEAD_END};
	int result = netns_set_up(&network, listeners, err);
	/* If PID 1 has failed already, its own message has the cause. */
	return result == -ESRCH && fd_wait(init->channel, POLLIN, 0) == 0 ? 0 : result;
}

/* The descriptors wait in the socket until they are needed. */
static void take_handover(struct container *container)
{
	struct message message;
	for (int fd = -1;
	     message_receive(container->init.channel, &message, &fd, MSG_DONTWAIT) > 0;)
		container->handed[message.type % HANDOVER_END] = fd_take(&fd);
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct child *child,
                struct error *err)
{
	struct container *container = container_of(sandbox);
	AUTO(free_launch) struct launch launch = {0};
	TRY(prepare_launch(container, command, &launch, err));
	take_handover(container);
	if (container->handed[HANDOVER_USER_NAMESPACE] < 0)
		return error_set(err, EIO, "cannot get the sandbox's user namespace");
	launch.payload.joins = &container->handed[HANDOVER_USER_NAMESPACE];
	TRY(leaf_create(container->grant->cgroup, command->number, container->spec->limits.memory,
	                &launch.leaf_fds, err));
	return join_start(container->init.pidfd, container->grant->init_id, &launch.payload, child,
	                  err);
}

static bool ran_out_of_memory(struct sandbox *sandbox, unsigned number)
{
	return leaf_ran_out_of_memory(container_of(sandbox)->grant->cgroup, number);
}

static int end_command(struct sandbox *sandbox, unsigned number, struct error *err)
{
	return leaf_remove(container_of(sandbox)->grant->cgroup, number, err);
}

static int open_view(struct sandbox *sandbox, enum sandbox_view view, struct error *err)
{
	struct container *container = container_of(sandbox);
	struct sandbox_grant *grant = container->grant;
	take_handover(container);
	if (view == VIEW_STAGE) {
		fd_close(&grant->downloads);
		TRY(grant->downloads =
		            sources_make_scratch(root_find(&container->spec->root, ROOT_DOWNLOADS),
		                                 grant->payload_id, err));
	}
	const int tops[SANDBOX_VIEWS] = {[VIEW_ROOT] = container->handed[HANDOVER_ROOT],
	                                 [VIEW_WORKSPACE] = container->handed[HANDOVER_WORKSPACE],
	                                 [VIEW_WORKSPACE_SOURCE] = container->workspace_source,
	                                 [VIEW_STAGE] = grant->downloads};
	if (tops[view] < 0)
		return error_set(err, EIO, "the sandbox has not handed over its files");
	int top = fcntl(tops[view], F_DUPFD_CLOEXEC, 0);
	return top < 0 ? error_system(err, "cannot open the sandbox's files") : top;
}

static void send_signal(struct sandbox *sandbox, int number)
{
	if (container_of(sandbox)->init.pid)
		kill(container_of(sandbox)->init.pid, number);
}

static int freeze(struct sandbox *sandbox, bool frozen, struct error *err)
{
	return cgroup_freeze(container_of(sandbox)->grant->cgroup, frozen, err);
}

static int make_inner_socket(struct sandbox *sandbox, int family, struct error *err)
{
	return netns_inner_socket(container_of(sandbox)->init.pidfd, family, err);
}

static int read_usage(struct sandbox *sandbox, struct resource_usage *usage,
                      struct error *err UNUSED)
{
	*usage = cgroup_read_usage(container_of(sandbox)->grant->cgroup);
	return 0;
}

static struct child_end wait_for_end(struct sandbox *sandbox)
{
	struct container *container = container_of(sandbox);
	send_signal(sandbox, SIGKILL);
	int status = child_reap(&container->init);
	take_handover(container);
	fd_close(&container->grant->downloads);
	container->grant->downloads = fd_take(&container->handed[HANDOVER_DOWNLOADS]);
	return cgroup_explain_end(container->grant->cgroup, status);
}

static void destroy(struct sandbox *sandbox)
{
	struct container *container = container_of(sandbox);
	child_dismiss(&container->init);
	close_streams(container);
	fd_close(&container->terminals);
	fd_close(&container->workspace_source);
	for (size_t i = 0; i < COUNT_OF(container->handed); i++)
		fd_close(&container->handed[i]);
	root_free(&container->root);
	free(container);
}

static const struct sandbox_ops container_ops = {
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
};

static int create(const struct sandbox_spec *spec, struct sandbox_grant *grant,
                  struct sandbox **sandbox, struct list *notes, struct error *err)
{
	struct container *container = mem_alloc(sizeof *container);
	*container = (struct container){.sandbox = {&container_ops},
	                                .spec = spec,
	                                .grant = grant,
	                                .terminals = -1,
	                                .streams = {-1, -1, -1, -1},
	                                .init = CHILD_NONE,
	                                .workspace_source = -1};
	for (size_t i = 0; i < COUNT_OF(container->handed); i++)
		container->handed[i] = -1;
	AUTO_SANDBOX struct sandbox *made = &container->sandbox;
	if (spec->group == GROUP_CHECKS)
		TRY(cgroup_limit_checks(grant->cgroup, &spec->limits, err));
	if (spec->is_open)
		TRY(leaf_confine_oom(grant->cgroup, err));
	TRY(sources_open(spec, grant, &container->root, notes, err));
	const struct root_step *terminals = root_find(&container->root, "/dev/pts");
	if (terminals && (container->terminals = fcntl(terminals->fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_system(err, "cannot keep the sandbox's /dev/pts");
	const struct root_step *workspace = root_find(&container->root, ROOT_WORKSPACE);
	if (workspace && workspace->kind == ROOT_WRITABLE_OVERLAY &&
	    (container->workspace_source = fcntl(workspace->fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_system(err, "cannot keep the workspace's folder");
	*sandbox = mem_take(&made);
	return 0;
}

static int probe(bool *has_landlock, struct error *err)
{
	*has_landlock = landlock_version() >= LANDLOCK_MIN_VERSION;
	struct child child = CHILD_NONE;
	child.pid = cgroup_fork(NULL, CONTAINER_NAMESPACES | CLONE_NEWUSER | CLONE_NEWCGROUP, NULL);
	if (child.pid == 0)
		_exit(0);
	if (child.pid < 0)
		return userns_explain_failure(err);
	child_reap(&child);
	return 0;
}

const struct sandbox_backend container_backend = {.probe = probe, .create = create};
