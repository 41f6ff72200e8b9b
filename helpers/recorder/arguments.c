#include "helpers/recorder/arguments.h"

#include "protocol/guest.h"

#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { PAGE = 4096, MAX_ARGUMENTS = 1024, MAX_READ = 256 * 1024 };

/* An encoded call is this, and for an exec then its path and arguments, each with a NUL. */
struct encoded_head {
	struct seccomp_data call;
	uint64_t complete;
};

/* One page of the process's memory. Arguments mostly lie together. */
struct memory {
	pid_t pid;
	uint64_t page;
	bool loaded;
	char bytes[PAGE];
	size_t budget;
};

/* The byte at `address`, or -1. */
static int byte_at(struct memory *memory, uint64_t address)
{
	uint64_t page = address - address % PAGE;
	if (!memory->loaded || page != memory->page) {
		struct iovec remote = {(void *)page, PAGE}; /* NOLINT(performance-no-int-to-ptr) */
		memory->page = page;
		memory->loaded = process_vm_readv(memory->pid, &(struct iovec){memory->bytes, PAGE},
		                                  1, &remote, 1, 0) == PAGE;
	}
	return memory->loaded ? (unsigned char)memory->bytes[address % PAGE] : -1;
}

/* NULL unless it is whole, since a part of a secret would not be known for one. */
static char *read_string(struct memory *memory, uint64_t address)
{
	AUTO_BUFFER struct buffer text = {0};
	while (byte_at(memory, address + text.length) >= 0) {
		size_t at = (address + text.length) % PAGE,
		       length = strnlen(memory->bytes + at, PAGE - at);
		if (length >= memory->budget)
			break;
		memory->budget -= length;
		buffer_add(&text, memory->bytes + at, length);
		if (at + length < PAGE)
			return buffer_take(&text);
	}
	return NULL;
}

static bool read_arguments(struct memory *strings, uint64_t array, struct list *arguments)
{
	struct memory pointers = {strings->pid};
	while (array && arguments->count < MAX_ARGUMENTS) {
		uint64_t address = 0;
		for (size_t i = 0; i < sizeof address; i++) {
			int byte = byte_at(&pointers, array++);
			if (byte < 0)
				return false;
			address |= (uint64_t)byte << 8 * i;
		}
		AUTO_FREE char *argument = address ? read_string(strings, address) : NULL;
		if (!argument)
			return !address;
		list_add(arguments, argument);
	}
	return !array;
}

static struct program_call read_within(const struct seccomp_notif *call, size_t budget)
{
	struct memory memory = {(pid_t)call->pid, .budget = budget};
	const __u64 *arguments = call->data.args + (call->data.nr == SYS_execveat);
	struct program_call read = {read_string(&memory, arguments[0])};
	read.complete = read.path && read_arguments(&memory, arguments[1], &read.arguments);
	read.path = read.path ? read.path : mem_strdup("");
	return read;
}

struct program_call arguments_read(const struct seccomp_notif *call)
{
	return read_within(call, MAX_READ);
}

struct buffer arguments_encode(const struct seccomp_notif *call)
{
	enum { ROOM = GUEST_MAX_CLAIM_SIZE - sizeof(struct encoded_head) - MAX_ARGUMENTS - 1 };
	bool is_exec = call->data.nr == SYS_execve || call->data.nr == SYS_execveat;
	AUTO(arguments_free) struct program_call program = {0};
	struct buffer encoded = {0};
	if (is_exec)
		program = read_within(call, ROOM);
	struct encoded_head head = {.call = call->data, .complete = program.complete};
	buffer_add(&encoded, &head, sizeof head);
	if (is_exec)
		buffer_add(&encoded, program.path, strlen(program.path) + 1);
	EACH (argument, program.arguments)
		buffer_add(&encoded, *argument, strlen(*argument) + 1);
	return encoded;
}

bool arguments_decode(const char *bytes, size_t size, struct seccomp_data *call,
                      struct program_call *program)
{
	struct encoded_head head;
	if (size < sizeof head || (size > sizeof head && bytes[size - 1]))
		return false;
	memcpy(&head, bytes, sizeof head);
	const char *path = bytes + sizeof head, *end = bytes + size;
	*call = head.call;
	*program = (struct program_call){.path = mem_strdup(path < end ? path : ""),
	                                 .complete = head.complete};
	for (const char *word = path; word < end; word += strlen(word) + 1) {
		if (program->arguments.count == MAX_ARGUMENTS)
			program->complete = false;
		else if (word != path)
			list_add(&program->arguments, word);
	}
	return true;
}

void arguments_free(struct program_call *program)
{
	mem_release(&program->path);
	list_free(&program->arguments);
}
