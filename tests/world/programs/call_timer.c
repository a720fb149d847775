/*
 * call_timer open PATH | unix PATH | tcp HOST PORT: prints the median time of that one call, in
 * microseconds. A TCP connect is timed up to the end of the handshake.
 */
#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define OPENS 2000
#define CONNECTS 200

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static double time_open(const char *path)
{
	double start = now();
	int fd = open(path, O_RDONLY);
	double taken = now() - start;

	if (fd < 0 || close(fd) < 0)
		err(EXIT_FAILURE, "%s", path);
	return taken;
}

/* The server hangs up first, so that its work on one connection does not slow the next. */
static double time_connect(const struct sockaddr *address, socklen_t len)
{
	int fd = socket(address->sa_family, SOCK_STREAM, 0);
	double start = now();
	int result = connect(fd, address, len);
	double taken = now() - start;
	char byte;

	if (result < 0 || read(fd, &byte, 1) < 0 || close(fd) < 0)
		err(EXIT_FAILURE, "connect");
	return taken;
}

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	static double times[OPENS];
	struct addrinfo *found = NULL, wanted = { .ai_family = AF_INET };
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	size_t count;

	if (argc < 3 || (argc == 4 && getaddrinfo(argv[2], argv[3], &wanted, &found) != 0))
		errx(EXIT_FAILURE, "no such target");
	count = strcmp(argv[1], "open") == 0 ? OPENS : CONNECTS;
	(void)snprintf(local.sun_path, sizeof(local.sun_path), "%s", argv[2]);
	for (size_t i = 0; i < count; i++) {
		if (count == OPENS)
			times[i] = time_open(argv[2]);
		else if (found)
			times[i] = time_connect(found->ai_addr, found->ai_addrlen);
		else
			times[i] = time_connect((struct sockaddr *)&local, sizeof(local));
	}
	qsort(times, count, sizeof(*times), by_size);
	printf("%f\n", times[count / 2]);
	return EXIT_SUCCESS;
}
