#include "sandbox/vm/guest.h"

void guest_setup_pack(struct pack *pack, struct guest_setup *setup)
{
	sandbox_spec_pack(pack, &setup->spec);
	PACK(pack, setup->network);
}

void guest_command_pack(struct pack *pack, struct guest_command *command)
{
	pack_list(pack, &command->words);
	pack_list(pack, &command->variables);
	pack_text(pack, &command->input);
	pack_text(pack, &command->workdir);
	pack_flag(pack, &command->is_first_victim);
	pack_flag(pack, &command->reports_programs);
	pack_flag(pack, &command->reports_denials);
	PACK(pack, command->streams);
	PACK(pack, command->terminal);
	pack_flag(pack, &command->has_modes);
	PACK(pack, command->modes);
	PACK(pack, command->size);
}

void guest_command_free(struct guest_command *command)
{
	list_free(&command->words);
	list_free(&command->variables);
	mem_release(&command->input);
	mem_release(&command->workdir);
}
