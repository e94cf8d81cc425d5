/* The linker sends the command's calls here. CMakeLists.txt reads their names from this file. */
#define _LARGEFILE64_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "fault.h"

#define WRAP(kind, error, type, name, failure, parameters, arguments)                         \
    type __real_##name parameters;                                                            \
    type __wrap_##name parameters {                                                           \
        return is_struck(kind, #name) ? (errno = (error), failure) : __real_##name arguments; \
    }
#define MEMORY_CALL(name, type, ...) WRAP("memory", ENOMEM, type, name, __VA_ARGS__)
#define FILE_CALL(name, type, ...) WRAP("file", EIO, type, name, __VA_ARGS__)
#define THREAD_CALL(name, type, ...) WRAP("thread", EAGAIN, type, name, __VA_ARGS__)

// clang-format off
MEMORY_CALL(malloc, void *, NULL, (size_t bytes), (bytes))
MEMORY_CALL(calloc, void *, NULL, (size_t count, size_t bytes), (count, bytes))
MEMORY_CALL(realloc, void *, NULL, (void *old, size_t bytes), (old, bytes))
MEMORY_CALL(aligned_alloc, void *, NULL, (size_t alignment, size_t bytes), (alignment, bytes))
MEMORY_CALL(posix_memalign, int, ENOMEM, (void **made, size_t alignment, size_t bytes), (made, alignment, bytes))
MEMORY_CALL(strdup, char *, NULL, (const char *text), (text))
/* Any of these may be the one that needs a new block. */
MEMORY_CALL(tw_arena_alloc, void *, NULL, (tw_arena *arena, size_t bytes), (arena, bytes))
MEMORY_CALL(tw_arena_copy, void *, NULL, (tw_arena *arena, const void *data, size_t bytes), (arena, data, bytes))
MEMORY_CALL(tw_arena_grow, tw_status, TW_OUT_OF_MEMORY(), (tw_arena *arena, void *items, size_t count, size_t bytes),
            (arena, items, count, bytes))

FILE_CALL(access, int, -1, (const char *path, int mode), (path, mode))
FILE_CALL(stat, int, -1, (const char *path, struct stat *status), (path, status))
FILE_CALL(stat64, int, -1, (const char *path, struct stat64 *status), (path, status))
FILE_CALL(lstat, int, -1, (const char *path, struct stat *status), (path, status))
FILE_CALL(fstat, int, -1, (int file, struct stat *status), (file, status))
FILE_CALL(realpath, char *, NULL, (const char *path, char *real), (path, real))
FILE_CALL(mkdir, int, -1, (const char *path, mode_t mode), (path, mode))
FILE_CALL(opendir, DIR *, NULL, (const char *path), (path))
FILE_CALL(readdir, struct dirent *, NULL, (DIR *folder), (folder))
FILE_CALL(open, int, -1, (const char *path, int flags, mode_t mode), (path, flags, mode))
FILE_CALL(fopen64, FILE *, NULL, (const char *path, const char *mode), (path, mode))
FILE_CALL(mkstemp, int, -1, (char *path), (path))
FILE_CALL(mkstemp64, int, -1, (char *path), (path))
FILE_CALL(fcntl, int, -1, (int file, int command, void *argument), (file, command, argument))
FILE_CALL(fseeko64, int, -1, (FILE *file, off64_t offset, int whence), (file, offset, whence))
FILE_CALL(fread, size_t, 0, (void *data, size_t size, size_t count, FILE *file), (data, size, count, file))
FILE_CALL(read, ssize_t, -1, (int file, void *data, size_t bytes), (file, data, bytes))
/* These fail as real ones do: part of the data is written, and the file is closed. */
FILE_CALL(write, ssize_t, (__real_write(file, data, bytes / 2), -1), (int file, const void *data, size_t bytes),
          (file, data, bytes))
FILE_CALL(close, int, (__real_close(file), -1), (int file), (file))
FILE_CALL(fchmod, int, -1, (int file, mode_t mode), (file, mode))
FILE_CALL(fsync, int, -1, (int file), (file))
FILE_CALL(rename, int, -1, (const char *from, const char *to), (from, to))

THREAD_CALL(pthread_create, int, EAGAIN,
            (pthread_t *thread, const pthread_attr_t *options, void *(*work)(void *), void *argument),
            (thread, options, work, argument))
