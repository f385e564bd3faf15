// Cuts one process off from a SQLite file, as a partition would from a server. Load it with LD_PRELOAD.
//
// While the file named by LOCKOUT_FILE exists, every file lock that the process asks for seems to be taken.
// It can still give up the locks that it holds, so other processes go on.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_denied(int command, const struct flock *lock) {
    if (command != F_SETLK || lock->l_type == F_UNLCK) {
        return false;
    }
    const char *file = getenv("LOCKOUT_FILE");
    return file != NULL && access(file, F_OK) == 0;
}

static int forward(const char *name, int descriptor, int command, void *argument) {
    if (is_denied(command, argument)) {
        errno = EAGAIN;
        return -1;
    }
    int (*real)(int, int, ...) = dlsym(RTLD_NEXT, name);
    return real(descriptor, command, argument);
}

#define INTERCEPT(name)                                       \
    int name(int descriptor, int command, ...) {              \
        va_list rest;                                         \
        va_start(rest, command);                              \
        void *argument = va_arg(rest, void *);                \
        va_end(rest);                                         \
        return forward(#name, descriptor, command, argument); \
    }

INTERCEPT(fcntl)
INTERCEPT(fcntl64)
