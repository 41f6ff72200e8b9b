#include "supervisor/common/exchange.h"

#include "base/fd.h"

void run_spec_free(struct run_spec *spec)
{
	fd_close(&spec->lease);
	mem_release(&spec->lease_path);
	mem_release(&spec->socket_path);
	fd_close(&spec->record);
	fd_close(&spec->claimer);
	mem_release(&spec->record_path);
	mem_release(&spec->state_dir);
	for (size_t i = 0; i < STOP_FILES; i++)
		mem_release(&spec->stop_files[i]);
	for (size_t i = 0; i < DESTINATIONS; i++)
		delivery_free(&spec->deliveries[i]);
	for (size_t i = 0; i < CALLER_FILES; i++)
		caller_file_close(&spec->caller_files[i]);
	for (size_t i = 0; i < HOOKS; i++)
		host_command_free(&spec->hooks[i]);
}

void exchange_request(struct pack *pack, struct monitor_request *request)
{
	PACK(pack, request->subject);
	PACK(pack, request->value);
	PACK(pack, request->number);
	pack_text(pack, &request->text);
	pack_list(pack, &request->words);
	pack_list(pack, &request->variables);
	PACK(pack, request->fd_count);
	if (request->fd_count > MONITOR_MAX_FDS) {
		request->fd_count = 0;
		pack->failed = true;
	}
	for (size_t i = 0; i < request->fd_count; i++)
		pack_fd(pack, &request->fds[i]);
}

void exchange_reservation(struct pack *pack, struct reservation *reservation)
{
	PACK(pack, reservation->first_id);
	PACK(pack, reservation->payload_id);
	pack_text(pack, &reservation->cgroup.name);
	pack_text(pack, &reservation->cgroup.parent);
	pack_text(pack, &reservation->cgroup.waived);
}

static void exchange_delivery(struct pack *pack, struct delivery *delivery)
{
	pack_text(pack, &delivery->parent);
	pack_text(pack, &delivery->staging);
	pack_text(pack, &delivery->name);
	pack_flag(pack, &delivery->is_numbered);
	pack_fd(pack, &delivery->dir);
	PACK(pack, delivery->mode);
	PACK(pack, delivery->owner);
}

void exchange_run_spec(struct pack *pack, struct run_spec *spec)
{
	pack_fd(pack, &spec->lease);
	pack_text(pack, &spec->lease_path);
	pack_text(pack, &spec->socket_path);
	pack_fd(pack, &spec->record);
	pack_fd(pack, &spec->claimer);
	pack_text(pack, &spec->record_path);
	PACK(pack, spec->submitter);
	pack_text(pack, &spec->state_dir);
	PACK(pack, spec->state_limit);
	for (size_t i = 0; i < STOP_FILES; i++)
		pack_text(pack, &spec->stop_files[i]);
	for (size_t i = 0; i < DESTINATIONS; i++)
		exchange_delivery(pack, &spec->deliveries[i]);
	for (size_t i = 0; i < CALLER_FILES; i++) {
		pack_text(pack, &spec->caller_files[i].path);
		pack_fd(pack, &spec->caller_files[i].stream);
		PACK(pack, spec->caller_files[i].owner);
		pack_flag(pack, &spec->caller_files[i].is_private);
	}
	for (size_t i = 0; i < HOOKS; i++)
		host_command_pack(pack, &spec->hooks[i]);
}

void exchange_child(struct pack *pack, struct child *child)
{
	PACK(pack, child->pid);
	pack_fd(pack, &child->pidfd);
	pack_fd(pack, &child->channel);
}

void exchange_child_end(struct pack *pack, struct child_end *end)
{
	PACK(pack, end->status);
	pack_flag(pack, &end->out_of_memory);
}

void exchange_listeners(struct pack *pack, struct listeners *listeners)
{
	PACK_LENGTH(pack, listeners->items, listeners->count);
	EACH (listener, *listeners) {
		pack_fd(pack, &listener->fd);
		PACK(pack, listener->kind);
		PACK(pack, listener->port);
	}
}
