#include "supervisor/record/waiting.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

/* Whoever makes a folder in it holds a shared lock on it, until the new folder has its own. */
#define PARENT "waiting"

int waiting_make(struct waiting_folder *folder, const char *state_dir, struct error *err)
{
	AUTO_FREE char *top = path_join(state_dir, PARENT);
	AUTO_FREE char *path = path_join(top, "XXXXXX");
	waiting_sweep(state_dir);
	AUTO_CLOSE int parent = file_open_directory(AT_FDCWD, top, 0700);
	if (parent < 0 || flock(parent, LOCK_SH) < 0 || !mkdtemp(path))
		return error_system(err, "cannot make a folder in %s", top);
	folder->path = mem_take(&path);
	folder->dir = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return folder->dir < 0 || flock(folder->dir, LOCK_SH) < 0
	               ? error_system(err, "cannot lock %s", folder->path)
	               : 0;
}

int waiting_move_files(const struct waiting_folder *folder, int dir)
{
	AUTO_LIST struct list names = {0};
	if (folder->path)
		TRY(file_list(folder->dir, ".", &names));
	EACH (name, names)
		if (renameat(folder->dir, *name, dir, *name) < 0)
			return -errno;
	return 0;
}

void waiting_close(struct waiting_folder *folder)
{
	if (!folder->path)
		return;
	file_remove_tree(AT_FDCWD, folder->path);
	fd_close(&folder->dir);
	mem_release(&folder->path);
}

void waiting_sweep(const char *state_dir)
{
	AUTO_FREE char *top = path_join(state_dir, PARENT);
	AUTO_CLOSE int parent = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_LIST struct list names = {0};
	if (parent >= 0 && flock(parent, LOCK_EX | LOCK_NB) == 0)
		file_list(parent, ".", &names);
	EACH (name, names) {
		AUTO_CLOSE int dir = openat(parent, *name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0)
			file_remove_tree(parent, *name);
	}
}
