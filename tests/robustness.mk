# make test-robustness   every allocation, file call, thread start and compile fails in turn; ThreadSanitizer
# make soak              PROGRAMS random programs on DEVICE, from SEED on
# make soak-faults       the same faults under AddressSanitizer, and a million calls with changing shapes
# make fuzz              each of FUZZERS for FUZZ_SECONDS. It needs clang and its libFuzzer
#
# Only the first is part of test-all. docs/testing.md says what each proves.

.PHONY: test-robustness soak soak-faults fuzz

# $(call sweep_faults,build folder)
sweep_faults = cmake --build $1 --parallel $(JOBS) --target failing_command && \
               $(call pytest,.venv/bin/python,$1) -n $(JOBS) --dist worksteal tests/robustness/sweep_faults.py

test-robustness: test-build
	$(call sweep_faults,build)
	cmake --build build --parallel $(JOBS) --target races
	$(call ctest,build) -C raced -L raced

soak-faults: test-build test-sanitized
	$(call sweep_faults,build-sanitized)
	build/tests/robustness/test_flat_memory 1000000

# As for test-gpu, CUDA takes this machine's own Python and PyTorch, and needs no network.
PROGRAMS ?= 200000
SEED ?= 0
DEVICE ?= cpu
soak_with = OPENBLAS_NUM_THREADS=1 PYTHONPATH="$(CURDIR)/tests:$(CURDIR)/$2/python" $1 -m conformance.soak \
            --programs $(PROGRAMS) --seed $(SEED) --device $(DEVICE) --jobs $(JOBS)
ifeq ($(DEVICE),cuda)
soak:
	@$(call build,build-gpu,$(call with_python,$(PYTHON)))
	TILEWRIGHT_CACHE_DIR=build-gpu/cache $(call soak_with,$(PYTHON),build-gpu)
else
soak: test-build $(if $(filter opencl,$(DEVICE)),.deps-opencl/installed)
	$(if $(filter opencl,$(DEVICE)),$(POCL)) TILEWRIGHT_CACHE_DIR=build/soak-cache \
	    $(call soak_with,.venv/bin/python,build)
endif

# What a fuzzer learns stays in build-fuzz/corpus, for its next run.
FUZZERS ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 600
fuzz_with = mkdir -p build-fuzz/corpus/$1 && build-fuzz/fuzz/fuzz_$1 -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
            -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$(CURDIR)/build-fuzz/$1-" \
            $(if $(wildcard tests/fuzz/$1.dict),-dict="$(CURDIR)/tests/fuzz/$1.dict") \
            "$(CURDIR)/build-fuzz/corpus/$1" "$(CURDIR)/tests/fuzz/seeds/$1"
fuzz:
	@$(call build,build) --target tilewright_static
	@$(call build,build-fuzz,-DTILEWRIGHT_TESTS=ON -DCMAKE_C_COMPILER=clang \
	    -DTILEWRIGHT_FUZZ="$(CURDIR)/build/libtilewright.a") --target fuzzers
	@$(foreach name,$(FUZZERS),echo "fuzzing $(name)" && $(call fuzz_with,$(name)) &&) true
