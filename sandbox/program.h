/* Finds a command as a shell does, and learns beforehand what an exec of it could lack. */
#pragma once

struct program {
	char *path;
	/* The errno that an exec would give, or 0. */
	int failure;
	/* The interpreter or loader that the file names, or NULL. */
	char *needs;
	/* The arguments that hand a text file with no "#!" line to the shell, or NULL. */
	char **as_script;
};

/* For a process that is about to exec or exit: the result is never freed. */
struct program program_find(char *const *command, char *const *environment);

/* The first executable file called `name` in a colon-separated list of directories. Failing that,
 * the first such file of any kind, or NULL. */
char *program_search(const char *name, const char *directories);
