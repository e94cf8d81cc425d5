/* Counting cores and caches, on system files that the tests write themselves. */
#define _GNU_SOURCE
#include <ftw.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/machine.h"
#include "check.h"

static void threads_follow_the_setting(void) {
    int threads;
    setenv("TILEWRIGHT_THREADS", "7", 1);
    CHECK_OK(tw_count_threads(&threads));
    CHECK_EQUAL(threads, 7);
    setenv("TILEWRIGHT_THREADS", "", 1);
    CHECK_OK(tw_count_threads(&threads));
    CHECK_EQUAL(threads, tw_min(tw_usable_cores(""), TW_MAX_THREADS));
}

static void a_bad_setting_is_refused(void) {
    const char *const settings[] = { "0", "-1", "two", "2x", "513", "99999999999999999999" };
    for (int i = 0; i < TW_COUNT(settings); i++) {
        setenv("TILEWRIGHT_THREADS", settings[i], 1);
        CHECK_FAILS(tw_count_threads(&(int){ 0 }), TW_BAD_VALUE, "TILEWRIGHT_THREADS");
    }
}

#ifdef TW_POSIX_ONLY
static void every_online_core_is_usable(void) {
    CHECK_EQUAL(tw_usable_cores(""), sysconf(_SC_NPROCESSORS_ONLN));
}
#else

static char root[] = "machine-XXXXXX";

static void write_file(const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

static void remove_root(void) { nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static int cores_of_affinity(void) {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    return CPU_COUNT(&set);
}

static void affinity_limits_the_cores(void) {
    cpu_set_t all, one;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    const int pinned = tw_usable_cores(root);
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
    CHECK_EQUAL(pinned, 1);
    CHECK_EQUAL(tw_usable_cores(root), CPU_COUNT(&all));
}

static void a_version_2_quota_limits_the_cores(void) {
    remove_root();
    write_file("proc/self/cgroup", "0::/pod/box\n");
    write_file("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    CHECK_EQUAL(tw_usable_cores(root), cores_of_affinity());
    write_file("sys/fs/cgroup/pod/box/cpu.max", "150000 100000\n");
    CHECK_EQUAL(tw_usable_cores(root), tw_min(2, cores_of_affinity()));
    write_file("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
    CHECK_EQUAL(tw_usable_cores(root), 1);
}

/* Docker lists the host's name for the group, and mounts the group itself. */
static void a_version_1_quota_limits_the_cores(void) {
    remove_root();
    write_file("proc/self/cgroup", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n");
    write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    CHECK_EQUAL(tw_usable_cores(root), cores_of_affinity());
    write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    CHECK_EQUAL(tw_usable_cores(root), 1);
}

static void nonsense_is_no_quota(void) {
    remove_root();
    write_file("proc/self/cgroup", "\n:\nwords\n0::\n0::/");
    write_file("sys/fs/cgroup/cpu.max", "100000 0\n");
    CHECK_EQUAL(tw_usable_cores(root), cores_of_affinity());
}

static void caches_are_found_by_level(void) {
    static const char *const caches[][3] = { { "1\n", "Data\n", "48K\n" },
                                             { "1\n", "Instruction\n", "32K\n" },
                                             { "2\n", "Unified\n", "2048K\n" } };
    static const char *const files[] = { "level", "type", "size" };
    remove_root();
    CHECK_EQUAL(tw_find_caches(root).l1, 0);
    for (int index = 0; index < TW_COUNT(caches); index++)
        for (int i = 0; i < TW_COUNT(files); i++) {
            char name[128];
            snprintf(name, sizeof name, "sys/devices/system/cpu/cpu0/cache/index%d/%s", index, files[i]);
            write_file(name, caches[index][i]);
        }
    const tw_caches found = tw_find_caches(root);
    CHECK_EQUAL(found.l1, 48 << 10);
    CHECK_EQUAL(found.l2, 2 << 20);
    CHECK_EQUAL(found.l3, 0);
}
#endif

int main(void) {
    RUN(threads_follow_the_setting);
    RUN(a_bad_setting_is_refused);
#ifdef TW_POSIX_ONLY
    RUN(every_online_core_is_usable);
#else
    if (!mkdtemp(root))
        return 1;
    RUN(affinity_limits_the_cores);
    RUN(a_version_2_quota_limits_the_cores);
    RUN(a_version_1_quota_limits_the_cores);
    RUN(nonsense_is_no_quota);
    RUN(caches_are_found_by_level);
    remove_root();
#endif
    return finish();
}
