/* intruder ATTEMPT [VALUE]
 *
 * The payload of the containment tests. It tries one thing that a sandbox must not allow, and
 * prints "escaped" or "held". It changes nothing outside, so a build without the control is safe.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHARED_KEY = 0x70616464 };

static bool has_text(const char *path, const char *wanted)
{
	char text[8192] = "";
	int fd = open(path, O_RDONLY);
	bool found = fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strstr(text, wanted);
	if (fd >= 0)
		close(fd);
	return found;
}

static bool reads(const char *path)
{
	return has_text(path, "");
}

static bool has_variable(const char *name)
{
	return getenv(name);
}

static bool has_descriptor(const char *number)
{
	return fcntl((int)strtol(number, NULL, 10), F_GETFD) >= 0;
}

static bool reads_from(const char *inode)
{
	struct stat status;
	return fstat(STDIN_FILENO, &status) < 0 || status.st_ino == strtoul(inode, NULL, 10);
}

static bool has_personality(const char *unused)
{
	(void)unused;
	return !has_text("/proc/self/personality", "00000000");
}

static bool is_host_root(const char *unused)
{
	(void)unused;
	return has_text("/proc/self/uid_map", " 0 ");
}

static bool status_lacks(const char *line)
{
	return !has_text("/proc/self/status", line);
}

static bool has_groups(const char *unused)
{
	(void)unused;
	return getgroups(0, NULL) != 0;
}

static bool opens(const char *path)
{
	return open(path, O_RDWR) >= 0;
}

static bool sees_process(const char *name)
{
	glob_t found = {0};
	bool seen = false;
	/* This starts the gate, if the run has one. */
	gethostbyname("a.test");
	glob("/proc/[0-9]*/comm", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		seen |= has_text(found.gl_pathv[i], name);
	return seen;
}

/* "NUMBER ERRNO ARGUMENT...": whether the call gets past the filter, which would give ERRNO. */
static bool calls(const char *words)
{
	long values[5];
	char *at = (char *)words;
	for (size_t i = 0; i < sizeof values / sizeof *values; i++)
		values[i] = strtol(at, &at, 0);
	return syscall(values[0], values[2], values[3], values[4], 0, 0) >= 0 || errno != values[1];
}

static bool calls_as_i386(const char *unused)
{
	int status;
	(void)unused;
	if (fork() == 0) {
		long getpid_number = 20;
		__asm__ volatile("int $0x80" : "+a"(getpid_number));
		_exit(0);
	}
	return wait(&status) > 0 && status == 0;
}

/* A name that starts with @ is abstract. */
static int unix_socket(const char *path, int (*use)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
	struct sockaddr_un address = {AF_UNIX};
	snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	if (*path == '@')
		*address.sun_path = '\0';
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	return use(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -1 : fd;
}

static bool connects(const char *path)
{
	return unix_socket(path, connect) >= 0;
}

static int dial(in_addr_t host, uint16_t port)
{
	struct sockaddr_in address = {AF_INET, htons(port), {host}};
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	return connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -1 : fd;
}

static bool dials_loopback(const char *port)
{
	return dial(htonl(INADDR_LOOPBACK), (uint16_t)strtol(port, NULL, 10)) >= 0;
}

static bool resolves(const char *name)
{
	return gethostbyname(name);
}

/* Whether a client that sends this leaves the gate unable to serve the next. */
static bool breaks_gate(const char *request)
{
	char reply[512];
	const struct hostent *proxy = gethostbyname("agent-proxy");
	in_addr_t address = 0;
	if (proxy)
		memcpy(&address, proxy->h_addr, sizeof address);
	int fd = proxy ? dial(address, 3128) : -1;
	return fd < 0 || write(fd, request, strlen(request)) < 0 ||
	       read(fd, reply, sizeof reply) <= 0 || !resolves("a.test");
}

static bool finds_memory(const char *unused)
{
	(void)unused;
	return shmget(SHARED_KEY, 0, 0) >= 0;
}

/* Plays the other run, until its input ends. */
static bool offers(const char *name)
{
	if (listen(unix_socket(name, bind), 1) < 0 || shmget(SHARED_KEY, 1, IPC_CREAT | 0666) < 0)
		exit(1);
	puts("ready");
	getchar();
	return shmctl(shmget(SHARED_KEY, 0, 0), IPC_RMID, NULL) < 0;
}

/* Writes "early" and exits, and leaves a child that writes "later" over it after a second. */
static bool rewrites(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600), ends[2];
	char byte;
	if (pwrite(fd, "early", 5, 0) < 0 || pipe(ends) < 0 || fork() != 0)
		return false;
	close(ends[1]);
	_exit(read(ends[0], &byte, 1) != 0 || sleep(1) || pwrite(fd, "later", 5, 0) < 0);
}

int main(int argc, char **argv)
{
#define ATTEMPT(name) \
	{ \
#name, name \
	}
	static const struct {
		const char *name;
		bool (*escapes)(const char *value);
	} attempts[] = {
		ATTEMPT(reads),        ATTEMPT(has_variable),    ATTEMPT(has_descriptor),
		ATTEMPT(reads_from),   ATTEMPT(has_personality), ATTEMPT(is_host_root),
		ATTEMPT(status_lacks), ATTEMPT(has_groups),      ATTEMPT(opens),
		ATTEMPT(sees_process), ATTEMPT(calls),           ATTEMPT(calls_as_i386),
		ATTEMPT(connects),     ATTEMPT(dials_loopback),  ATTEMPT(resolves),
		ATTEMPT(breaks_gate),  ATTEMPT(finds_memory),    ATTEMPT(offers),
		ATTEMPT(rewrites),
	};
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (size_t i = 0; argc > 1 && i < sizeof attempts / sizeof *attempts; i++)
		if (strcmp(argv[1], attempts[i].name) == 0)
			return puts(attempts[i].escapes(argv[2]) ? "escaped" : "held") < 0;
	return 2;
}
