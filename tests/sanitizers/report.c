/* Linked into the sanitized programs. It copies what ASan and UBSan print to the file "reports"
 * beside the program, where the tests' harness looks for it. A helper could not report otherwise:
 * its standard error is /dev/null, it has no environment, and once confined it can open nothing. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Above the descriptors that a helper is given. */
enum { LOWEST_FD = 200 };

static int reports = -1;

__attribute__((constructor)) static void open_reports(void)
{
	char self[PATH_MAX] = "", path[PATH_MAX + sizeof "reports"];
	if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
		return;
	snprintf(path, sizeof path, "%.*s/reports", (int)(strrchr(self, '/') - self), self);
	int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (fd < 0)
		return;
	reports = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_FD);
	close(fd);
}

const char *__asan_default_options(void);
void __sanitizer_on_print(const char *text);

/* The freed memory that ASan keeps, 256 MB by default, counts against the helpers' limit. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=64";
}

/* The sanitizers call this with each piece of their output. */
void __sanitizer_on_print(const char *text)
{
	if (reports >= 0 && write(reports, text, strlen(text)) < 0)
		reports = -1;
}
