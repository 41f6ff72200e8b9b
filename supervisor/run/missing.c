#include "supervisor/run/missing.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/program.h"
#include "supervisor/caller.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static char *find_on_host(const char *name)
{
	const char *directories = getenv("PATH");
	if (!strchr(name, '/'))
		return program_search(name, directories ? directories : "");
	AUTO_FREE char *base = caller_directory();
	return file_exists(AT_FDCWD, name) ? path_normalise(base, name) : NULL;
}

static char *suggest(const char *name)
{
	if (text_ends_with(name, "\r"))
		return mem_strdup("the script has Windows line endings; save it with LF");
	AUTO_FREE char *found = find_on_host(name);
	if (!found)
		return mem_strdup(MISSING_HINT);
	AUTO_FREE char *folder = path_parent(found);
	AUTO_FREE char *prefix = path_parent(folder);
	if (strcmp(path_name(folder), "bin") == 0)
		return mem_format("the host has %s, which --runtime %s adds", found, prefix);
	return mem_format("the host has it; add --mount %s and run it as %s", folder, found);
}

char *missing_explain(const char *command, int cause, const char *culprit)
{
	if (cause != ENOENT)
		return mem_format("cannot run %s: %s%s", culprit, strerror(cause),
		                  cause == EACCES
		                          ? "; it must be an executable file, outside /downloads"
		                          : "");
	AUTO_FREE char *remedy = suggest(culprit);
	if (strcmp(command, culprit) == 0)
		return mem_format("%s was not found inside the sandbox; %s", command, remedy);
	return mem_format("%s needs %s, which was not found inside the sandbox; %s", command,
	                  culprit, remedy);
}
