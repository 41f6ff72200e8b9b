#include "sandbox/program.h"

#include "base/fd.h"
#include "base/list.h"
#include "base/path.h"
#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_SIZE = 4096 };

char *program_search(const char *name, const char *directories)
{
	AUTO_LIST struct list places = list_split(directories, ":");
	AUTO_FREE char *fallback = NULL;
	for (size_t i = 0; i < places.count; i++) {
		struct stat status;
		AUTO_FREE char *path = path_join(places.items[i], name);
		if (stat(path, &status) < 0 || S_ISDIR(status.st_mode))
			continue;
		if (access(path, X_OK) == 0)
			return mem_take(&path);
		if (!fallback)
			fallback = mem_take(&path);
	}
	return mem_take(&fallback);
}

/* Linkers put the program headers and the loader's name in the first page. */
static char *elf_loader(const char *head, size_t size)
{
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	memcpy(&file, head, sizeof file);
	for (size_t i = 0; i < file.e_phnum && file.e_phoff < size; i++) {
		size_t at = file.e_phoff + i * sizeof segment;
		if (at + sizeof segment > size)
			break;
		memcpy(&segment, head + at, sizeof segment);
		if (segment.p_type == PT_INTERP && segment.p_offset < size)
			return mem_strdup(head + segment.p_offset);
	}
	return NULL;
}

static char **shell_arguments(char *path, char *const *command)
{
	struct list arguments = {0};
	list_add(&arguments, "/bin/sh");
	list_add(&arguments, path);
	while (*++command)
		list_add(&arguments, *command);
	return arguments.items;
}

static void inspect(struct program *program, char *const *command)
{
	char head[HEAD_SIZE + 1] = "";
	AUTO_CLOSE int fd = open(program->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, head, HEAD_SIZE);
	if (size < 0)
		return;
	if (text_starts_with(head, "#!")) {
		const char *name = head + 2 + strspn(head + 2, " \t");
		program->needs = mem_strndup(name, strcspn(name, " \t\n"));
	} else if (text_starts_with(head, ELFMAG)) {
		program->needs = elf_loader(head, (size_t)size);
	} else if (strlen(head) == (size_t)size) {
		program->as_script = shell_arguments(program->path, command);
	}
}

struct program program_find(char *const *command, char *const *environment)
{
	const char *directories = "";
	for (; *environment; environment++)
		if (text_starts_with(*environment, "PATH="))
			directories = *environment + strlen("PATH=");
	struct program program = {.path = strchr(command[0], '/')
	                                          ? mem_strdup(command[0])
	                                          : program_search(command[0], directories)};
	if (!program.path)
		return (struct program){.path = mem_strdup(command[0]), .failure = ENOENT};
	inspect(&program, command);
	return program;
}
