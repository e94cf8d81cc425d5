#include "plan/lookup.h"

#include <stdatomic.h>
#include <string.h>

#include "base/lock.h"
#include "base/settings.h"
#include "plan/plan.h"

/* What cannot matter is left out: strides along one element, and the layout of an empty tensor. */
static int64_t *sign_tensors(const tw_tensor *tensors, int count, int64_t *word) {
    for (const tw_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        bool empty = false;
        for (int i = 0; i < tensor->rank; i++)
            empty |= tensor->sizes[i] == 0;
        const uint64_t misalignment =
            empty || tensor->device.kind <= TW_CPU ? 0 : (uintptr_t)tensor->data % 16;
        *word++ = (int64_t)((uint64_t)(uint32_t)tensor->device.index << 32 |
                            (uint64_t)(uint8_t)tensor->device.kind << 24 | (uint64_t)tensor->type << 16 |
                            misalignment << 8 | (uint64_t)tensor->rank);
        for (int i = 0; i < tensor->rank; i++) {
            *word++ = tensor->sizes[i];
            *word++ = empty || tensor->sizes[i] == 1 ? 0 : tensor->strides[i];
        }
    }
    return word;
}

void tw_sign(const tw_tensor *inputs, int input_count, const tw_tensor *outputs, int output_count,
             tw_signature *signature) {
    int64_t *end = input_count ? sign_tensors(inputs, input_count, signature->words) : signature->words;
    signature->input_words = (int)(end - signature->words);
    if (outputs)
        end = sign_tensors(outputs, output_count, end);
    signature->count = (int)(end - signature->words);
}

bool tw_plan_matches(const tw_plan *plan, const tw_signature *signature) {
    const bool outputs_open = signature->count == signature->input_words;
    if (outputs_open ? !plan->has_default_outputs || plan->input_words != signature->count
                     : plan->word_count != signature->count)
        return false;
    return memcmp(plan->words, signature->words, (size_t)signature->count * sizeof(int64_t)) == 0;
}

/* By the inputs alone, so that a call finds the same plan whether or not it describes the outputs. */
static tw_plan **set_of(tw_lookup *lookup, const tw_signature *signature) {
    tw_digest digest = { 0 };
    tw_digest_add(&digest, signature->words, (size_t)signature->input_words * sizeof(int64_t));
    return lookup->sets[digest.low % TW_LOOKUP_SETS];
}

/* Returns the plan that was in `way`. */
static tw_plan *put_first(tw_plan **set, int way, tw_plan *plan) {
    tw_plan *displaced = set[way];
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = plan;
    atomic_fetch_add_explicit(&plan->references, 1, memory_order_relaxed);
    return displaced;
}

tw_plan *tw_lookup_find(tw_lookup *lookup, const tw_signature *signature) {
    tw_plan **set = set_of(lookup, signature), *found = NULL;
    tw_lock(TW_LOCK_PLANS);
    for (int way = 0; way < TW_LOOKUP_WAYS && set[way] && !found; way++)
        if (set[way]->fresh_start == tw_fresh_start() && tw_plan_matches(set[way], signature))
            found = put_first(set, way, set[way]);
    tw_unlock(TW_LOCK_PLANS);
    return found;
}

void tw_lookup_insert(tw_lookup *lookup, const tw_signature *signature, tw_plan *plan) {
    tw_plan **set = set_of(lookup, signature);
    tw_lock(TW_LOCK_PLANS);
    tw_plan *evicted = put_first(set, TW_LOOKUP_WAYS - 1, plan);
    tw_unlock(TW_LOCK_PLANS);
    tw_plan_free(evicted);
}

void tw_lookup_clear(tw_lookup *lookup) {
    tw_lock(TW_LOCK_PLANS);
    const tw_lookup old = *lookup;
    *lookup = (tw_lookup){ 0 };
    tw_unlock(TW_LOCK_PLANS);
    for (int set = 0; set < TW_LOOKUP_SETS; set++)
        for (int way = 0; way < TW_LOOKUP_WAYS; way++)
            tw_plan_free(old.sets[set][way]);
}
