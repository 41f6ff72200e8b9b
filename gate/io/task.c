#include "gate/io/task.h"

#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Only the pages that are touched take memory. The guard is wide enough for any page size. */
enum { STACK_SIZE = 320 * KIB, GUARD_SIZE = 64 * KIB, MAX_SPARE = 16, STEPS_PER_TURN = 64 };

struct task {
	uv_timer_t timer;
	uv_idle_t turn;
	struct tasks *tasks;
	struct task *next_spare;
	char *stack;
	ucontext_t own, caller;
	task_function *function;
	void *argument;
	const struct socket *ready;
	bool finished;
	bool woken;
	unsigned steps;
};

/* A task's entry point. makecontext passes only ints, so the pointer comes in halves. */
static void run_functions(unsigned high, unsigned low)
{
	struct task *task = (struct task *)((uintptr_t)high << 32 | low); /* NOLINT */
	for (;;) {
		task->function(task, task->argument);
		task->finished = true;
		swapcontext(&task->own, &task->caller);
	}
}

static void free_task(uv_handle_t *timer)
{
	struct task *task = (struct task *)timer;
	munmap(task->stack, STACK_SIZE);
	free(task);
}

static void close_timer(uv_handle_t *turn)
{
	uv_close(turn->data, free_task);
}

static void resume(struct task *task)
{
	swapcontext(&task->caller, &task->own);
	if (!task->finished)
		return;
	struct tasks *tasks = task->tasks;
	uv_timer_stop(&task->timer);
	if (tasks->spare_count == MAX_SPARE) {
		uv_close((uv_handle_t *)&task->turn, close_timer);
		return;
	}
	task->next_spare = tasks->spare;
	tasks->spare = task;
	tasks->spare_count++;
}

static void prepare_context(struct task *task)
{
	getcontext(&task->own);
	task->own.uc_stack =
		(stack_t){.ss_sp = task->stack + GUARD_SIZE, .ss_size = STACK_SIZE - GUARD_SIZE};
	makecontext(&task->own, (void (*)(void))run_functions, 2, (unsigned)((uintptr_t)task >> 32),
	            (unsigned)(uintptr_t)task);
}

static struct task *reuse_or_make_task(struct tasks *tasks)
{
	struct task *task = tasks->spare;
	if (task) {
		tasks->spare = task->next_spare;
		tasks->spare_count--;
		return task;
	}
	char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
	if (stack == MAP_FAILED)
		return NULL;
	if (mprotect(stack, GUARD_SIZE, PROT_NONE) < 0) {
		munmap(stack, STACK_SIZE);
		return NULL;
	}
	task = mem_alloc(sizeof *task);
	task->tasks = tasks;
	task->stack = stack;
	uv_timer_init(tasks->loop, &task->timer);
	uv_idle_init(tasks->loop, &task->turn);
	task->turn.data = task;
	prepare_context(task);
	return task;
}

bool task_spawn(struct tasks *tasks, task_function *function, void *argument)
{
	struct task *task = reuse_or_make_task(tasks);
	if (!task)
		return false;
	task->function = function;
	task->argument = argument;
	task->finished = false;
	task->woken = false;
	task->steps = 0;
	resume(task);
	return true;
}

uint64_t task_deadline(const struct task *task, uint64_t milliseconds)
{
	return uv_now(task->tasks->loop) + milliseconds;
}

static void on_socket(struct socket *socket, int events)
{
	(void)events;
	struct task *task = socket->owner;
	task->ready = socket;
	resume(task);
}

static void on_timer(uv_timer_t *timer)
{
	resume((struct task *)timer);
}

int task_wait(struct task *task, const struct task_interest *interests, size_t count,
              uint64_t deadline)
{
	uint64_t now = task_deadline(task, 0);
	if (!task->woken && deadline != TASK_FOREVER)
		uv_timer_start(&task->timer, on_timer, deadline > now ? deadline - now : 0, 0);
	for (size_t i = 0; i < count; i++)
		if (interests[i].socket)
			socket_want(interests[i].socket, interests[i].events, on_socket, task);
	task->ready = NULL;
	task->steps = 0;
	swapcontext(&task->own, &task->caller);
	uv_timer_stop(&task->timer);
	int outcome = task->woken ? -EINTR : -ETIMEDOUT;
	task->woken = false;
	for (size_t i = 0; i < count; i++)
		if (interests[i].socket) {
			socket_want(interests[i].socket, 0, NULL, NULL);
			if (interests[i].socket == task->ready)
				outcome = (int)i;
		}
	return outcome;
}

int task_wait_for(struct task *task, struct socket *socket, int events, uint64_t deadline)
{
	return task_wait(task, &(struct task_interest){socket, events}, 1, deadline);
}

void task_wake(struct task *task)
{
	task->woken = true;
	uv_timer_start(&task->timer, on_timer, 0, 0);
}

static void on_turn(uv_idle_t *idle)
{
	uv_idle_stop(idle);
	resume(idle->data);
}

/* Uses an idle handle, because a 0 ms timer could fire again before the loop has polled. */
void task_maybe_yield(struct task *task)
{
	if (++task->steps < STEPS_PER_TURN)
		return;
	uv_idle_start(&task->turn, on_turn);
	task_wait(task, NULL, 0, TASK_FOREVER);
	uv_idle_stop(&task->turn);
}
