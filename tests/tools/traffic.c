/* Load for the gate's benchmark.
 *
 *     traffic serve PORT
 *     traffic pull|dial|hold COUNT HOST PORT [TARGET]
 *
 * A client sends a ClientHello for site.test, through CONNECT if it has a TARGET, and gets one byte
 * back. After that, each byte that it sends brings a megabyte. */
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20 };

static const char hello[] = "\26\3\1\0\101\1\0\0\75\3\3"
			    "0123456789abcdef0123456789abcdef"
			    "\0\0\2\23\1\1\0\0\22\0\0\0\16\0\14\0\0\11site.test";
static char block[MEGABYTE];

static void put(int fd, const char *data, size_t size)
{
	if (write(fd, data, size) != (ssize_t)size)
		err(1, "write");
}

static void answer(int fd)
{
	char request[8192];
	ssize_t size = read(fd, request, sizeof request);
	if (size <= 0)
		close(fd);
	else if (request[0] == hello[0])
		put(fd, "x", 1);
	else
		while (size--)
			put(fd, block, sizeof block);
}

static void serve(const struct addrinfo *address)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0), loop = epoll_create1(0);
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (bind(listener, address->ai_addr, address->ai_addrlen) < 0 || listen(listener, 4096) < 0)
		err(1, "listen");
	for (int fd = listener;;) {
		struct epoll_event event = {EPOLLIN, {.fd = fd}};
		if (fd >= 0)
			epoll_ctl(loop, EPOLL_CTL_ADD, fd, &event);
		fd = -1;
		if (epoll_wait(loop, &event, 1, -1) < 1)
			continue;
		if (event.data.fd == listener)
			fd = accept(listener, NULL, NULL);
		else
			answer(event.data.fd);
	}
}

static int dial(const struct addrinfo *address, const char *target)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	if (connect(fd, address->ai_addr, address->ai_addrlen) < 0)
		err(1, "connect");
	if (target) {
		put(fd, block,
		    (size_t)snprintf(block, sizeof block, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n",
		                     target, target));
		if (read(fd, block, 4096) < 12 || memcmp(block + 9, "200", 3) != 0)
			errx(1, "CONNECT was refused");
	}
	put(fd, hello, sizeof hello - 1);
	if (read(fd, block, 1) != 1)
		errx(1, "no answer");
	return fd;
}

static void pull(int fd, long megabytes)
{
	memset(block, 'm', (size_t)megabytes);
	put(fd, block, (size_t)megabytes);
	for (long left = megabytes * MEGABYTE, got; left > 0; left -= got)
		if ((got = read(fd, block, sizeof block)) <= 0)
			errx(1, "the download broke off");
}

/* Says when all are open, waits for a line, and shows that each still works. */
static void hold(const struct addrinfo *address, const char *target, long count)
{
	int first = dial(address, target);
	for (long i = 1; i < count; i++)
		dial(address, target);
	put(STDOUT_FILENO, "open\n", 5);
	getchar();
	for (int fd = first; fd < first + count; fd++)
		pull(fd, 1);
}

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	struct addrinfo *address, hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
	if (argc == 3 && getaddrinfo("127.0.0.1", argv[2], &hints, &address) == 0)
		serve(address);
	if (argc < 5 || getaddrinfo(argv[3], argv[4], &hints, &address) != 0)
		errx(1, "wrong arguments");
	long count = strtol(argv[2], NULL, 10);
	/* The first connection starts the gate. */
	int fd = dial(address, argv[5]);
	double start = now();
	if (strcmp(argv[1], "pull") == 0) {
		pull(fd, count);
		printf("%f\n", (double)count / (now() - start));
	} else if (strcmp(argv[1], "dial") == 0) {
		for (long i = 0; i < count; i++)
			close(dial(address, argv[5]));
		printf("%f\n", (now() - start) * 1e6 / (double)count);
	} else {
		hold(address, argv[5], count);
	}
	return 0;
}
