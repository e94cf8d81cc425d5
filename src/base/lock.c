#include "base/lock.h"

#include <pthread.h>

static pthread_mutex_t mutexes[TW_LOCK_COUNT];

static void lock_all(void) {
    for (int i = 0; i < TW_LOCK_COUNT; i++)
        pthread_mutex_lock(&mutexes[i]);
}

static void unlock_all(void) {
    for (int i = 0; i < TW_LOCK_COUNT; i++)
        pthread_mutex_unlock(&mutexes[i]);
}

static void make_locks(void) {
    for (int i = 0; i < TW_LOCK_COUNT; i++)
        pthread_mutex_init(&mutexes[i], NULL);
    pthread_atfork(lock_all, unlock_all, unlock_all);
}

void tw_lock(tw_lock_id lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_locks);
    pthread_mutex_lock(&mutexes[lock]);
}

void tw_unlock(tw_lock_id lock) { pthread_mutex_unlock(&mutexes[lock]); }
