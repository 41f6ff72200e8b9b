#include "supervisor/common/install.h"

#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>

char *install_find_program(const char *name, struct error *err)
{
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	if (!self) {
		error_fill(err, 0, "cannot read /proc/self/exe");
		return NULL;
	}
	AUTO_FREE char *folder = path_parent(self);
	AUTO_FREE char *beside = path_join(folder, name);
	AUTO_FREE char *installed = mem_format("%s/../libexec/paddock/%s", folder, name);
	if (file_exists(AT_FDCWD, beside))
		return mem_take(&beside);
	if (file_exists(AT_FDCWD, installed))
		return mem_take(&installed);
	error_fill(err, 0, "cannot open %s or %s", beside, installed);
	error_append(err, "install Paddock with `make install`, which copies all its parts");
	return NULL;
}

int install_open_program(const char *name, struct error *err)
{
	AUTO_FREE char *path = install_find_program(name, err);
	if (!path)
		return error_result(err);
	int fd = open(path, O_PATH | O_CLOEXEC);
	return fd < 0 ? error_system(err, "cannot open %s", path) : fd;
}
