#include "supervisor/common/partial.h"

#include "base/fd.h"
#include "base/path.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* Each note in the host's partial_dir is a link, with the name of the unfinished file, to that
 * file's folder. Writers hold a shared lock on the notes' folder. */

void partial_sweep(void)
{
	AUTO_CLOSE int notes =
		open(host_current()->partial_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_LIST struct list names = {0};
	if (notes < 0 || flock(notes, LOCK_EX | LOCK_NB) < 0 || file_list(notes, ".", &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *file = path_join(names.items[i], names.items[i]);
		if (unlinkat(notes, file, 0) == 0 || errno == ENOENT || errno == ENOTDIR)
			unlinkat(notes, names.items[i], 0);
	}
}

/* A note that cannot be made must not cost the caller its file. */
int partial_replace(int dir, const char *name, const struct file_content *content)
{
	partial_sweep();
	AUTO_FREE char *partial = file_new_partial_name();
	AUTO_FREE char *folder = fd_path(dir);
	AUTO_CLOSE int notes = file_open_directory(AT_FDCWD, host_current()->partial_dir, 0700);
	bool noted = folder && notes >= 0 && flock(notes, LOCK_SH) == 0 &&
	             symlinkat(folder, notes, partial) == 0;
	int result = file_replace_through(dir, partial, name, content);
	if (noted)
		unlinkat(notes, partial, 0);
	errno = -result;
	return result;
}
