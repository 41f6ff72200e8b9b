#include "base/loop.h"

#include "base/fd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

struct loop {
	uv_loop_t uv;
	loop_callback *settle;
	void *owner;
};

struct watch {
	uv_poll_t uv;
	loop_fd_callback *ready;
	int fd;
};

struct timer {
	uv_timer_t uv;
	loop_callback *due;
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

int loop_open(struct loop **loop, struct error *err)
{
	AUTO_FREE struct loop *made = mem_alloc(sizeof *made);
	if (!has_four_descriptors() || (errno = -uv_loop_init(&made->uv)))
		return error_system(err, "cannot start the event loop");
	*loop = mem_take(&made);
	return 0;
}

void loop_after_each(struct loop *loop, loop_callback *settle, void *owner)
{
	loop->settle = settle;
	loop->owner = owner;
}

static void settle(uv_loop_t *uv)
{
	const struct loop *loop = (struct loop *)uv;
	if (loop->settle)
		loop->settle(loop->owner);
}

static void on_ready(uv_poll_t *uv, int status, int events)
{
	(void)events;
	const struct watch *watch = (struct watch *)uv;
	/* libuv stops a handle on POLLERR, though messages may still wait behind the error. */
	if (status < 0)
		uv_poll_start(uv, UV_READABLE, on_ready);
	watch->ready(uv->data, watch->fd);
	settle(uv->loop);
}

int loop_watch(struct loop *loop, int fd, loop_fd_callback *ready, void *owner, struct error *err)
{
	struct watch *watch = mem_alloc(sizeof *watch);
	*watch = (struct watch){.uv.data = owner, .ready = ready, .fd = fd};
	int result = uv_poll_init(&loop->uv, &watch->uv, fd);
	if (result < 0)
		free(watch);
	else
		result = uv_poll_start(&watch->uv, UV_READABLE, on_ready);
	errno = -result;
	return result < 0 ? error_system(err, "cannot watch a descriptor") : 0;
}

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

/* With `fd` NULL, every handle matches. */
static void close_matching(uv_handle_t *handle, void *fd)
{
	bool matches =
		!fd || (handle->type == UV_POLL && ((struct watch *)handle)->fd == *(int *)fd);
	if (matches && !uv_is_closing(handle))
		uv_close(handle, free_handle);
}

void loop_forget(struct loop *loop, int fd)
{
	if (fd >= 0)
		uv_walk(&loop->uv, close_matching, &fd);
}

void loop_release(struct loop *loop, int fd)
{
	loop_forget(loop, fd);
	ioctl(fd, FIONBIO, &(int){false});
}

void loop_turn(struct loop *loop)
{
	uv_run(&loop->uv, UV_RUN_ONCE);
}

void loop_catch_up(struct loop *loop)
{
	uv_run(&loop->uv, UV_RUN_NOWAIT);
}

int loop_descriptor(const struct loop *loop)
{
	return uv_backend_fd(&loop->uv);
}

void loop_close(struct loop **loop)
{
	if (!*loop)
		return;
	uv_walk(&(*loop)->uv, close_matching, NULL);
	while (uv_loop_close(&(*loop)->uv) == UV_EBUSY)
		loop_catch_up(*loop);
	mem_release(loop);
}

struct timer *timer_new(struct loop *loop, loop_callback *due, void *owner)
{
	struct timer *timer = mem_alloc(sizeof *timer);
	*timer = (struct timer){.uv.data = owner, .due = due};
	uv_timer_init(&loop->uv, &timer->uv);
	return timer;
}

static void on_due(uv_timer_t *uv)
{
	((struct timer *)uv)->due(uv->data);
	settle(uv->loop);
	/* libuv runs timers before it waits. This turn has had its event, so it must not wait. */
	uv_stop(uv->loop);
}

void timer_start(struct timer *timer, uint64_t milliseconds)
{
	if (timer_is_running(timer))
		return;
	uv_update_time(timer->uv.loop);
	uv_timer_start(&timer->uv, on_due, milliseconds, 0);
}

void timer_stop(struct timer *timer)
{
	uv_timer_stop(&timer->uv);
}

void timer_free(struct timer **timer)
{
	if (*timer)
		uv_close(mem_take(timer), free_handle);
}

bool timer_is_running(const struct timer *timer)
{
	return uv_is_active((const uv_handle_t *)&timer->uv);
}
