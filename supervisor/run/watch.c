#include "supervisor/run/watch.h"
#include "base/fd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct watch {
	union {
		uv_handle_t handle;
		uv_poll_t poll;
		uv_timer_t timer;
	};
	watch_callback *callback;
	int fd;
};

/* libuv aborts if it cannot make a pipe after its epoll descriptor and, since 1.45, an io_uring. */
static bool has_four_descriptors(void)
{
	int ends[4] = {-1, -1, -1, -1};
	bool opened = pipe2(ends, O_CLOEXEC) == 0 && pipe2(ends + 2, O_CLOEXEC) == 0;
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		fd_close(&ends[i]);
	return opened;
}

int watch_open(struct run *run, struct error *err)
{
	AUTO_FREE uv_loop_t *loop = mem_alloc(sizeof *loop);
	if (!has_four_descriptors() || (errno = -uv_loop_init(loop)))
		return error_system(err, "cannot start the event loop");
	loop->data = run;
	run->loop = mem_take(&loop);
	return 0;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
	(void)events;
	/* libuv stops a handle on POLLERR, though messages may still wait behind the error. */
	if (status < 0)
		uv_poll_start(poll, UV_READABLE, on_ready);
	((struct watch *)poll)->callback(poll->loop->data);
}

int watch_fd(struct run *run, int fd, watch_callback *ready, struct error *err)
{
	struct watch *watch = mem_alloc(sizeof *watch);
	*watch = (struct watch){.callback = ready, .fd = fd};
	int result = uv_poll_init(run->loop, &watch->poll, fd);
	if (result < 0)
		free(watch);
	else
		result = uv_poll_start(&watch->poll, UV_READABLE, on_ready);
	errno = -result;
	return result < 0 ? error_system(err, "cannot watch a descriptor") : 0;
}

static void free_watch(uv_handle_t *handle)
{
	free(handle);
}

static void close_matching(uv_handle_t *handle, void *fd)
{
	if (!uv_is_closing(handle) && (!fd || ((struct watch *)handle)->fd == *(int *)fd))
		uv_close(handle, free_watch);
}

void watch_forget(struct run *run, int fd)
{
	if (fd >= 0)
		uv_walk(run->loop, close_matching, &fd);
}

uv_timer_t *watch_timer(struct run *run, watch_callback *due)
{
	struct watch *watch = mem_alloc(sizeof *watch);
	*watch = (struct watch){.callback = due, .fd = -1};
	uv_timer_init(run->loop, &watch->timer);
	return &watch->timer;
}

static void on_due(uv_timer_t *timer)
{
	((struct watch *)timer)->callback(timer->loop->data);
}

void watch_arm(uv_timer_t *timer, uint64_t milliseconds)
{
	if (uv_is_active((uv_handle_t *)timer))
		return;
	uv_update_time(timer->loop);
	uv_timer_start(timer, on_due, milliseconds, 0);
}

void watch_close_all(struct run *run)
{
	if (!run->loop)
		return;
	uv_walk(run->loop, close_matching, NULL);
	while (uv_loop_close(run->loop) == UV_EBUSY)
		uv_run(run->loop, UV_RUN_NOWAIT);
	mem_release(&run->loop);
}
