#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

int library_function(const char *library, const char *name, void *function, struct error *err)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
	void *address = handle ? dlsym(handle, name) : NULL;
	if (!address)
		return error_set(err, ENOENT, "%s; install the package that has %s", dlerror(),
		                 library);
	memcpy(function, &address, sizeof address);
	return 0;
}
