/* A signal whose only effect is to get one of our threads out of a system call. */
#pragma once

#include <pthread.h>
#include <signal.h>

#define INTERRUPTION SIGRTMIN

static inline void interruption_ignore(int number)
{
	(void)number;
}

/* Before it is first sent. */
static inline void interruption_prepare(void)
{
	sigaction(INTERRUPTION, &(struct sigaction){ .sa_handler = interruption_ignore }, NULL);
}

/* In the thread that is to get it, which may have inherited a mask that blocks it. */
static inline void interruption_accept(void)
{
	sigset_t own;

	sigemptyset(&own);
	sigaddset(&own, INTERRUPTION);
	pthread_sigmask(SIG_UNBLOCK, &own, NULL);
}
