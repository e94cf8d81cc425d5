#include "jit/binaries.h"

#include "base/lock.h"

static tw_kept_binary *buckets[256]; /* guarded by TW_LOCK_BINARIES */

static tw_kept_binary **bucket_of(tw_digest key) { return &buckets[key.low % TW_COUNT(buckets)]; }

const tw_binary *tw_find_binary(tw_digest key) {
    tw_lock(TW_LOCK_BINARIES);
    const tw_kept_binary *kept = *bucket_of(key);
    while (kept && !tw_digest_equal(kept->key, key))
        kept = kept->next;
    tw_unlock(TW_LOCK_BINARIES);
    return kept ? &kept->binary : NULL;
}

const tw_binary *tw_keep_binary(tw_kept_binary *kept, tw_digest key) {
    tw_lock(TW_LOCK_BINARIES);
    kept->key = key;
    kept->next = *bucket_of(key);
    *bucket_of(key) = kept;
    tw_unlock(TW_LOCK_BINARIES);
    return &kept->binary;
}

tw_status tw_report_miss(const tw_solver *solver, const char *target_name) {
    return TW_FAIL(TW_FAILED,
                   "strict mode: this %s kernel for %s is not in the cache. `tilewright cache build` "
                   "compiles ahead",
                   solver->name, target_name);
}
