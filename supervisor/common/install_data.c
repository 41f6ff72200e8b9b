/* The part of install.h that the monitor does not link. */
#include "base/file.h"
#include "base/path.h"
#include "supervisor/common/install.h"

#include <fcntl.h>

char *install_data_folder(const char *name, const char *file)
{
	static const char *const places[] = {"../share/paddock", "..", "../.."};
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	AUTO_FREE char *folder = path_parent(self ? self : "/");
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_FREE char *top = path_normalise(folder, places[i]);
		AUTO_FREE char *mark = mem_format("%s/profiles/code.json", top);
		AUTO_FREE char *wanted = mem_format("%s/%s/%s", top, name, file);
		if (file_exists(AT_FDCWD, mark))
			return file_exists(AT_FDCWD, wanted) ? path_join(top, name) : NULL;
	}
	return NULL;
}
