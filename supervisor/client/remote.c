#include "supervisor/client/remote.h"

#include "supervisor/client/helper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

struct remote {
	struct sandbox sandbox;
	struct client *client;
	enum sandbox_role role;
};

static int ask(struct sandbox *sandbox, enum monitor_request_type type, uint32_t value,
               struct pack *reply, struct error *err)
{
	const struct remote *remote = (struct remote *)sandbox;
	struct monitor_request request = {.subject = remote->role, .value = value};
	return client_ask(remote->client, type, request, reply, err);
}

static int ask_to_run(struct sandbox *sandbox, enum monitor_request_type type,
                      const struct sandbox_command *command, struct pack *reply, struct error *err)
{
	const struct remote *remote = (struct remote *)sandbox;
	struct monitor_request request = {
		.subject = remote->role,
		.value = (command->reports_programs ? COMMAND_REPORTS_PROGRAMS : 0U) |
	                 (command->reports_denials ? COMMAND_REPORTS_DENIALS : 0U) |
	                 (command->is_first_victim ? COMMAND_IS_FIRST_VICTIM : 0U),
		.number = command->number,
		.text = (char *)(type == MONITOR_EXEC ? command->workdir : command->input),
		.variables = command->variables ? *command->variables : (struct list){0},
		.words = *command->words};
	return client_ask(remote->client, type, request, reply, err);
}

static int open_places(struct sandbox *sandbox, int places[SCRATCH_PLACES], struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	TRY(ask(sandbox, MONITOR_OPEN_PLACES, 0, &reply, err));
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		pack_fd(&reply, &places[place]);
	return 0;
}

static int open_streams(struct sandbox *sandbox, enum stream_kind kind, int ends[3],
                        struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	TRY(ask(sandbox, MONITOR_OPEN_STREAMS, kind, &reply, err));
	for (int i = 0; i < 3; i++)
		pack_fd(&reply, &ends[i]);
	return 0;
}

static int start(struct sandbox *sandbox, const struct sandbox_command *command, struct child *init,
                 struct listeners *listeners, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	struct listeners added = {0};
	TRY(ask_to_run(sandbox, MONITOR_START, command, &reply, err));
	exchange_child(&reply, init);
	exchange_listeners(&reply, &added);
	EACH (listener, added)
		listeners_add(listeners, listener->fd, listener->kind, listener->port);
	free(added.items);
	return 0;
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct child *child,
                struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	TRY(ask_to_run(sandbox, MONITOR_EXEC, command, &reply, err));
	exchange_child(&reply, child);
	return 0;
}

static bool ran_out_of_memory(struct sandbox *sandbox, unsigned number)
{
	AUTO_PACK struct pack reply = {0};
	bool has = false;
	if (client_ask(((struct remote *)sandbox)->client, MONITOR_RAN_OUT_OF_MEMORY,
	               (struct monitor_request){.number = number}, &reply, &(struct error){0}) == 0)
		pack_flag(&reply, &has);
	return has;
}

static int end_command(struct sandbox *sandbox, unsigned number, struct error *err)
{
	return client_ask(((struct remote *)sandbox)->client, MONITOR_END_COMMAND,
	                  (struct monitor_request){.number = number}, NULL, err);
}

static int open_view(struct sandbox *sandbox, enum sandbox_view view, struct error *err)
{
	return client_ask_for_fd(((struct remote *)sandbox)->client, MONITOR_OPEN_VIEW,
	                         (struct monitor_request){.value = view}, err);
}

/* The request fails only if the monitor is gone, and then the sandbox has been killed. */
static void send_signal(struct sandbox *sandbox, int number)
{
	ask(sandbox, MONITOR_SIGNAL, (uint32_t)number, NULL, &(struct error){0});
}

static int freeze(struct sandbox *sandbox, bool frozen, struct error *err)
{
	return ask(sandbox, MONITOR_FREEZE, frozen, NULL, err);
}

static int make_inner_socket(struct sandbox *sandbox, int family, struct error *err)
{
	const struct remote *remote = (struct remote *)sandbox;
	struct monitor_request request = {.subject = remote->role, .value = family == AF_INET6};
	return client_ask_for_fd(remote->client, MONITOR_CONNECT, request, err);
}

static int read_usage(struct sandbox *sandbox, struct resource_usage *usage, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	TRY(ask(sandbox, MONITOR_USAGE, 0, &reply, err));
	PACK(&reply, *usage);
	return 0;
}

static struct child_end wait_for_end(struct sandbox *sandbox)
{
	AUTO_PACK struct pack reply = {0};
	struct child_end end = {.status = SIGKILL};
	if (ask(sandbox, MONITOR_WAIT, 0, &reply, &(struct error){0}) == 0)
		exchange_child_end(&reply, &end);
	return end;
}

/* The payload's sandbox lasts until MONITOR_RELEASE. */
static void destroy(struct sandbox *sandbox)
{
	if (((struct remote *)sandbox)->role != ROLE_PAYLOAD)
		ask(sandbox, MONITOR_DESTROY, 0, NULL, &(struct error){0});
	free(sandbox);
}

static int set_terminal(struct sandbox *sandbox, int end, const struct termios *modes,
                        const struct winsize *size)
{
	(void)sandbox;
	if (modes)
		TRY(tcsetattr(end, TCSANOW, modes));
	return size ? ioctl(end, TIOCSWINSZ, size) : 0;
}

static void dismiss(struct sandbox *sandbox, struct child *child)
{
	helper_dismiss(((struct remote *)sandbox)->client, child);
}

static const struct sandbox_ops remote_ops = {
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
};

int remote_define(struct client *client, enum sandbox_role role, struct sandbox_spec *spec,
                  struct error *err)
{
	struct pack request =
		client_compose(MONITOR_DEFINE, (struct monitor_request){.subject = role});
	sandbox_spec_pack(&request, spec);
	return client_call(client, &request, NULL, err);
}

int remote_create(struct client *client, enum sandbox_role role, struct sandbox **sandbox,
                  struct list *notes, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	TRY(client_ask(client, MONITOR_CREATE, (struct monitor_request){.subject = role}, &reply,
	               err));
	if (notes)
		pack_list(&reply, notes);
	struct remote *remote = mem_alloc(sizeof *remote);
	*remote = (struct remote){.sandbox = {&remote_ops}, .client = client, .role = role};
	*sandbox = &remote->sandbox;
	return 0;
}
