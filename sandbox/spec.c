#include "sandbox/spec.h"

#include <string.h>

static void pack_step(struct pack *pack, struct root_step *step)
{
	PACK(pack, step->kind);
	pack_text(pack, &step->target);
	pack_data(pack, &step->text, &step->size);
	pack_fd(pack, &step->fd);
	step->upper = -1;
	PACK(pack, step->device);
	PACK(pack, step->place);
	PACK(pack, step->capacity);
	pack_flag(pack, &step->on_file);
	pack_flag(pack, &step->is_owned);
	pack_flag(pack, &step->is_optional);
	pack_list(pack, &step->hidden);
	pack_list(pack, &step->layers);
	pack_flag(pack, &step->is_writable);
	pack->failed |= !step->target || step->kind >= ROOT_KINDS || step->place >= SCRATCH_PLACES;
}

void sandbox_spec_pack(struct pack *pack, struct sandbox_spec *spec)
{
	PACK_LENGTH(pack, spec->root.steps, spec->root.count);
	for (size_t i = 0; i < spec->root.count; i++)
		pack_step(pack, &spec->root.steps[i]);
	PACK(pack, spec->user);
	pack_list(pack, &spec->environment);
	pack_text(pack, &spec->workdir);
	PACK_LENGTH(pack, spec->filter.code, spec->filter.length);
	pack_raw(pack, spec->filter.code, spec->filter.length * sizeof *spec->filter.code);
	PACK(pack, spec->network);
	PACK(pack, spec->openings);
	PACK(pack, spec->limits);
	PACK(pack, spec->group);
	pack_flag(pack, &spec->is_open);
	pack_flag(pack, &spec->keeps_downloads);
	pack_flag(pack, &spec->runs_machine);
	PACK(pack, spec->lifetime_ms);
	pack->failed |= !spec->workdir || spec->openings.port_count > LISTENERS_MAX_PORTS ||
	                spec->openings.address_count > LISTENERS_MAX_ADDRESSES;
}

void sandbox_spec_free(struct sandbox_spec *spec)
{
	root_free(&spec->root);
	list_free(&spec->environment);
	mem_release(&spec->workdir);
	filter_free(&spec->filter);
	*spec = (struct sandbox_spec){0};
}

void spec_add_default(struct list *environment, const char *entry)
{
	EACH (variable, *environment)
		if (strncmp(*variable, entry, strcspn(entry, "=") + 1) == 0)
			return;
	list_add(environment, entry);
}
