/*
 * flipper connect|open COUNT A B: makes the call COUNT times while a second thread keeps changing
 * its path between A and B. Prints how many succeeded, and how many of the files opened began with
 * 'B'.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static struct sockaddr_un target = { .sun_family = AF_UNIX };

/* It naps, so that it gets its turns even where it has to share a core with the broker. */
static void *flip(void *paths)
{
	for (unsigned int turn = 0;; turn++) {
		(void)snprintf(target.sun_path, sizeof(target.sun_path), "%s",
			       ((char **)paths)[turn % 2]);
		nanosleep(&(struct timespec){ .tv_nsec = 1000 }, NULL);
	}
	return NULL;
}

static int try_connect(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (connect(fd, (struct sockaddr *)&target, sizeof(target)) == 0)
		return fd;
	close(fd);
	return -1;
}

int main(int argc, char **argv)
{
	long successes = 0, forbidden = 0;
	pthread_t flipper;
	int opens;

	if (argc != 5 || pthread_create(&flipper, NULL, flip, argv + 3) != 0)
		return EXIT_FAILURE;
	opens = strcmp(argv[1], "open") == 0;
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		int fd = opens ? open(target.sun_path, O_RDONLY) : try_connect();
		char first = 0;

		if (fd < 0)
			continue;
		successes++;
		forbidden += opens && read(fd, &first, 1) == 1 && first == 'B';
		close(fd);
	}
	printf("%ld %ld\n", successes, forbidden);
	return EXIT_SUCCESS;
}
