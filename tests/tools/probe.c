/* A payload for the tests. Its arguments are steps, each a word and a value, taken in order. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, MAX_FILLED = 256 };

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static double seconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Says that it has started, and waits for a line of input. */
static void await(const char *word)
{
	char line[8];
	puts(word);
	if (!fgets(line, sizeof line, stdin))
		exit(1);
}

static void spin(const char *milliseconds)
{
	double start = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_PROCESS_CPUTIME_ID), passed;
	while ((passed = seconds(CLOCK_MONOTONIC) - start) * 1000 < (double)number(milliseconds))
		;
	printf("share %.3f\n", (seconds(CLOCK_PROCESS_CPUTIME_ID) - used) / passed);
}

/* These two print the milliseconds that they took. */
static void compute(const char *millions)
{
	double start = seconds(CLOCK_MONOTONIC);
	volatile unsigned long state = 1;
	for (long left = number(millions) * 1000000; left > 0; left--)
		state = (state * 6364136223846793005UL + 1) ^ (state >> 29);
	printf("%.3f\n", (seconds(CLOCK_MONOTONIC) - start) * 1000);
}

static void calls(const char *thousands)
{
	double start = seconds(CLOCK_MONOTONIC);
	char byte = 0;
	int ends[2];
	if (pipe(ends) < 0)
		exit(1);
	for (long left = number(thousands) * 1000; left > 0; left -= 5)
		if (write(ends[1], &byte, 1) < 0 || read(ends[0], &byte, 1) < 0 ||
		    close(open("/dev/null", O_RDONLY)) < 0 || getppid() < 0)
			exit(1);
	printf("%.3f\n", (seconds(CLOCK_MONOTONIC) - start) * 1000);
}

static void forks(const char *max)
{
	long made = 0;
	for (pid_t pid; made < number(max) && (pid = fork()) >= 0; made++)
		if (pid == 0)
			_exit(0);
	printf("forks %ld\n", made);
	while (wait(NULL) > 0)
		;
}

static void fill(const char *path)
{
	static const char block[MEGABYTE];
	int fd = open(path, O_WRONLY | O_CREAT, 0600), written = 0;
	while (written < MAX_FILLED && write(fd, block, sizeof block) > 0)
		written++;
	printf("fill %d %s\n", written, strerrorname_np(errno));
}

static void device(const char *path)
{
	puts(strerrorname_np(mknod(path, S_IFCHR, makedev(1, 3)) == 0 ? 0 : errno));
}

/* In a child, so that a run which outlived the child's death would show. */
static void hog(const char *megabytes)
{
	if (fork() == 0) {
		for (long i = 0; i < number(megabytes); i++) {
			volatile char *block = malloc(MEGABYTE);
			for (int at = 0; block && at < MEGABYTE; at += 4096)
				block[at] = 1;
		}
		_exit(0);
	}
	int status;
	wait(&status);
	if (status)
		sleep(20);
	printf("hog %d\n", status);
}

/* Leaves a child that ignores TERM in a session of its own, and ignores TERM itself. */
static void linger(const char *word)
{
	signal(SIGTERM, SIG_IGN);
	if (fork() == 0 && setsid() > 0)
		puts(word);
	sleep(120);
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*take)(const char *value);
	} steps[] = {{"await", await},     {"spin", spin},   {"forks", forks},
	             {"fill", fill},       {"hog", hog},     {"linger", linger},
	             {"compute", compute}, {"calls", calls}, {"device", device}};
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int at = 1; at + 1 < argc; at += 2)
		for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
			if (strcmp(argv[at], steps[i].name) == 0)
				steps[i].take(argv[at + 1]);
	return 0;
}
