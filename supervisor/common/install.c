#include "supervisor/common/install.h"

#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>

int install_find_program(const char *name, char **path, struct error *err)
{
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	if (!self)
		return error_system(err, "cannot read /proc/self/exe");
	AUTO_FREE char *folder = path_parent(self);
	AUTO_FREE char *beside = path_join(folder, name);
	AUTO_FREE char *installed = mem_format("%s/../libexec/paddock/%s", folder, name);
	if (file_exists(AT_FDCWD, beside))
		*path = mem_take(&beside);
	else if (file_exists(AT_FDCWD, installed))
		*path = mem_take(&installed);
	if (*path)
		return 0;
	error_fill(err, 0, "cannot open %s or %s", beside, installed);
	return error_remedy(err, "install Paddock with `make install`, which copies all its parts");
}

int install_open_program(const char *name, struct error *err)
{
	AUTO_FREE char *path = NULL;
	TRY(install_find_program(name, &path, err));
	int fd = open(path, O_PATH | O_CLOEXEC);
	return fd < 0 ? error_system(err, "cannot open %s", path) : fd;
}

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
