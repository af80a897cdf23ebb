// Preloaded into Redis, this adds the seconds in the file $SKEW_FILE to its wall clock.
// It allocates nothing: Redis with jemalloc does not start under libfaketime.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
  char offset[32] = {0};
  int file = open(getenv("SKEW_FILE"), O_RDONLY);
  if (read(file, offset, sizeof offset - 1) < 0) abort();
  close(file);

  struct timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  now->tv_sec = real.tv_sec + atol(offset);
  now->tv_usec = real.tv_nsec / 1000;
  return 0;
}
