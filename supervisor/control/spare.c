#include "supervisor/control/spare.h"

#include "base/fd.h"
#include "base/pack.h"
#include "base/units.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* A command is sent in one datagram, so that it arrives whole or not at all. */
enum { MAX_COMMAND_BYTES = 60 * KIB };

struct spare {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	struct recorder *recorder;
	/* The spare process: its sandbox, the joiner that waits for it, and its streams. */
	struct sandbox *sandbox;
	struct child joiner;
	struct streams streams;
	unsigned number, last_number;
};

static void discard_process(struct spare *spare)
{
	struct error err;
	struct sandbox *live = lifecycle_sandbox(spare->lifecycle);
	streams_close(&spare->streams);
	if (!spare->joiner.pid)
		return;
	if (live && live->ops->ran_out_of_memory(live, spare->number))
		sink_hit_limit(spare->context->sink, LIMIT_MEMORY);
	loop_forget(spare->context->loop, spare->joiner.channel);
	shutdown(spare->joiner.channel, SHUT_RDWR);
	spare->sandbox->ops->dismiss(spare->sandbox, &spare->joiner);
	if (live && live->ops->end_command(live, spare->number, &err) < 0)
		sink_fail(spare->context->sink, err.text);
}

/* A spare process says nothing unless it has failed or died. */
static void on_process_gone(void *owner, int channel)
{
	(void)channel;
	discard_process(owner);
}

/* The process is under the seccomp policy while it waits, and another's may not allow for that. */
static bool may_have_process(const struct run_context *context)
{
	const char *policy = context->settings->seccomp;
	return context->options->is_open && !context->plan->machine.is_on &&
	       (strcmp(policy, "code") == 0 || strcmp(policy, "browser") == 0);
}

static int prepare_process(struct spare *spare, struct error *err)
{
	struct sandbox *sandbox = spare->sandbox = lifecycle_sandbox(spare->lifecycle);
	struct sandbox_command command = {.words = &(struct list){0},
	                                  .number = spare->number = ++spare->last_number,
	                                  .is_first_victim = true,
	                                  .reports_programs = true};
	TRY(streams_open(&spare->streams, sandbox, false, err));
	TRY(sandbox->ops->exec(sandbox, &command, &spare->joiner, err));
	return loop_watch(spare->context->loop, spare->joiner.channel, on_process_gone, spare, err);
}

static void on_recorder_failed(void *owner, const char *why)
{
	(void)owner, (void)why;
}

static void on_recorder_unread(void *owner)
{
	recorder_kill(((struct spare *)owner)->recorder);
}

static void on_recorder_ended(void *owner, struct child_end end)
{
	(void)end;
	recorder_free(&((struct spare *)owner)->recorder);
}

static const struct recorder_hooks waiting = {
	.unread = on_recorder_unread, .failed = on_recorder_failed, .ended = on_recorder_ended};

void spare_prepare(struct spare *spare)
{
	struct error err;
	if (!sink_is_in(spare->context->sink, PHASE_RUNNING) ||
	    lifecycle_is_closing(spare->lifecycle) || lifecycle_is_paused(spare->lifecycle))
		return;
	if (!spare->joiner.pid && may_have_process(spare->context) &&
	    prepare_process(spare, &err) < 0)
		discard_process(spare);
	if (spare->recorder)
		return;
	spare->recorder = recorder_new(spare->context, &waiting, spare);
	if (recorder_start_waiting(spare->recorder, &err) < 0)
		recorder_free(&spare->recorder);
}

void spare_keep_recorder(struct spare *spare, struct recorder **recorder)
{
	if (spare->recorder)
		return;
	spare->recorder = mem_take(recorder);
	recorder_change_owner(spare->recorder, &waiting, spare);
}

struct recorder *spare_take_recorder(struct spare *spare, const struct recorder_hooks *hooks,
                                     void *owner)
{
	if (!spare->recorder)
		return recorder_new(spare->context, hooks, owner);
	recorder_change_owner(spare->recorder, hooks, owner);
	return mem_take(&spare->recorder);
}

struct recorder *spare_recorder(const struct spare *spare)
{
	return spare->recorder;
}

static bool send_command(const struct spare *spare, const struct sandbox_command *command)
{
	const struct sandbox_spec *spec = &spare->context->plan->sandbox;
	AUTO_PACK struct pack pack = {0};
	AUTO_LIST struct list environment = {0};
	list_add_all(&environment, command->variables);
	EACH (variable, spec->environment)
		spec_add_default(&environment, *variable);
	pack_list(&pack, (struct list *)command->words);
	pack_list(&pack, &environment);
	pack_text(&pack, &(char *){command->workdir ? (char *)command->workdir : spec->workdir});
	return pack.bytes.length <= MAX_COMMAND_BYTES &&
	       fd_wait(spare->joiner.channel, POLLIN, 0) == -ETIMEDOUT &&
	       pack_send(spare->joiner.channel, &pack) == 0;
}

int spare_exec(struct spare *spare, struct sandbox_command *command, struct streams *streams,
               bool terminal, struct child *joiner, struct error *err)
{
	struct sandbox *sandbox = lifecycle_sandbox(spare->lifecycle);
	if (spare->joiner.pid && command->is_first_victim && !terminal &&
	    !streams_are_merged(streams) && send_command(spare, command)) {
		loop_forget(spare->context->loop, spare->joiner.channel);
		command->number = spare->number;
		*joiner = spare->joiner;
		spare->joiner = CHILD_NONE;
		streams->sandbox = sandbox;
		for (size_t i = 0; i < COUNT_OF(streams->ends); i++)
			streams->ends[i] = fd_take(&spare->streams.ends[i]);
		return 0;
	}
	/* The command is to have all of the limit on processes. */
	discard_process(spare);
	command->number = ++spare->last_number;
	TRY(streams_open(streams, sandbox, terminal, err));
	return sandbox->ops->exec(sandbox, command, joiner, err);
}

struct spare *spare_new(const struct run_context *context, struct lifecycle *lifecycle)
{
	struct spare *spare = mem_alloc(sizeof *spare);
	*spare = (struct spare){.context = context,
	                        .lifecycle = lifecycle,
	                        .joiner = CHILD_NONE,
	                        .streams = STREAMS_NONE};
	return spare;
}

void spare_discard(struct spare *spare)
{
	discard_process(spare);
	recorder_free(&spare->recorder);
}
