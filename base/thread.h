/* Threads and locks. */
#pragma once

#include "base/error.h"
#include "base/mem.h"

#include <pthread.h>

/* Holds `mutex` until the end of the block. */
#define HOLD(mutex) AUTO(thread_unlock) pthread_mutex_t *held = thread_lock(mutex)

static inline pthread_mutex_t *thread_lock(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void thread_unlock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* With `thread` NULL, it is detached. */
static inline int thread_start(pthread_t *thread, void *(*function)(void *), void *argument,
                               struct error *err)
{
	pthread_t started;
	if ((errno = pthread_create(thread ? thread : &started, NULL, function, argument)))
		return error_system(err, "cannot start a thread");
	return thread ? 0 : -pthread_detach(started);
}
