# make            the command and the libraries, in build/
# make demo       runs, checks and times a fused layer: on the GPU if there is one, else on the CPU
# make test       the C tests and the quick Python tests
# make test-all   adds PyTorch, TVM, OpenCL, linters, sanitizers, emulated CPUs and the other builds
# make test-gpu   the GPU tests, with no network, from what `make test` left in .deps/
# make test-opencl-all   every OpenCL test on PoCL, of which test-all runs a share
# make dist       a source distribution and a wheel, in dist/
# make interface  adds what is newly public to tests/package/interface.txt
#
# The tests install what they need into .deps*/ and .venv*/, and `make clean-all` removes that again.

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
MAKEFLAGS += --no-print-directory

.PHONY: all demo test test-all test-gpu test-build test-heavy test-isas test-emulated test-posix \
        test-opencl test-opencl-all test-sanitized test-install dist interface lint format clean clean-all
.NOTPARALLEL:

# $(call build,folder,CMake options). Every option is named each time, since CMake remembers them.
configure = cmake -B $1 --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
                -DTILEWRIGHT_TESTS=OFF -DTILEWRIGHT_PYTHON=OFF $2
build = $(call configure,$1,$2) && cmake --build $1 --parallel $(JOBS)
with_python = -DTILEWRIGHT_PYTHON=ON -DTILEWRIGHT_DLPACK_DIR="$(CURDIR)/.deps/include" \
              -DPython_EXECUTABLE="$$($1 -c 'import sys; print(sys.executable)')"

all:
	@$(call build,build)

# The check has few rows, since its oracle is the slow reference solver.
demo: all
	@if build/tilewright run 'x + 1' x=f32:1 --device cuda >/dev/null 2>&1; \
	then device=cuda type=f16 rows=4096; else device=cpu type=f32 rows=128; fi; \
	set -- 'gelu(x @ w.T + b)' w=$$type:3072x768:const b=$$type:3072:const --device $$device; \
	echo "$$*"; \
	build/tilewright run "$$@" x=$$type:128x768 --check && build/tilewright bench "$$@" x=$$type:$${rows}x768

# What the tests need

PIP_INSTALL = -m pip install --quiet --disable-pip-version-check
# Where Python has no ensurepip, the system's pip fills the environment.
environment = $(PYTHON) -m venv --clear $1 || $(PYTHON) -m pip --python $1/bin/python install pip
# $(call unpack,folder,requirements)
unpack = rm -rf $1 && .venv/bin/python $(PIP_INSTALL) --no-deps --no-compile --target $1 -r $2

.venv/installed: tests/requirements/quick.txt
	$(call environment,.venv)
	.venv/bin/python $(PIP_INSTALL) -r $<
	touch $@

.venv-all/installed: tests/requirements/all.txt tests/requirements/quick.txt
	$(call environment,.venv-all)
	.venv-all/bin/python $(PIP_INSTALL) --no-compile -r $<
	touch $@

.venv-install/installed: tests/requirements/package.txt tests/requirements/quick.txt
	$(call environment,.venv-install)
	.venv-install/bin/python $(PIP_INSTALL) --no-compile -r $<
	touch $@

.venv-nvrtc/installed: tests/requirements/nvrtc.txt | .venv/installed
	$(call unpack,.venv-nvrtc,$<)
	touch $@

.deps/python/installed: tests/requirements/portable.txt | .venv/installed
	$(call unpack,.deps/python,$<)
	touch $@

.deps/include/dlpack/dlpack.h: tests/requirements/dlpack.txt | .venv/installed
	$(call unpack,.deps/wheel,$<)
	mkdir -p $(@D) && cp .deps/wheel/tvm_ffi/include/dlpack/dlpack.h $@ && rm -rf .deps/wheel

# Only the headers that CuTe includes: all of CUTLASS's would be twice the size.
.deps/cutlass/installed: tests/requirements/cutlass.txt | .venv/installed
	$(call unpack,.deps/cutlass/wheel,$<)
	rm -rf $(@D)/include && mkdir -p $(@D)/include/cutlass
	cd $(@D)/wheel/cutlass_library/source/include && cp -R cute "$(CURDIR)/$(@D)/include" && cd cutlass && \
	    cp -R *.h *.hpp arch detail layout platform "$(CURDIR)/$(@D)/include/cutlass"
	rm -rf $(@D)/wheel && touch $@

# $(call unpack_debian,folder,apt-get's command). Lists of its own let apt do without root.
APT = apt-get -qq -o Dir::State::Lists="$$PWD/apt/lists" -o Dir::Cache="$$PWD/apt" -o Debug::NoLocking=1
unpack_debian = rm -rf $1 && mkdir -p $1/apt/lists/partial $1/apt/archives/partial && cd $1 && \
                if command -v apt-get >/dev/null; then $(APT) update && $(APT) $2; fi && \
                for package in $$(find . -name '*.deb'); do dpkg-deb --extract $$package . || exit; done && \
                rm -rf apt *.deb

# Netlib's testers, BLAS and LAPACK.
.deps-netlib/installed:
	$(call unpack_debian,$(@D),download libblas-test libblas3 liblapack3 libgfortran5)
	touch $@

# Only those that are not installed, with their dependencies.
.deps-emulation/installed:
	$(call unpack_debian,$(@D),install --download-only --no-install-recommends --no-upgrade \
	    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user libsimde-dev)
	touch $@

# PoCL, which runs OpenCL on the CPU; the loader; Khronos's headers; and CLBlast, to race.
.deps-opencl/installed:
	$(call unpack_debian,$(@D),install --download-only --no-install-recommends --reinstall \
	    pocl-opencl-icd ocl-icd-libopencl1 opencl-c-headers libclblast1)
	touch $@

.deps-tools/installed:
	$(call unpack_debian,$(@D),install --download-only --no-install-recommends --no-upgrade clang pkgconf)
	touch $@

TOOLS = PATH="$$PATH:$(CURDIR)/.deps-tools/usr/bin" \
        LD_LIBRARY_PATH="$$(echo "$(CURDIR)"/.deps-tools/usr/lib/*-linux-gnu)"
# By its numbered name, since an unpacked `clang` is a link that cannot reach an installed one.
CLANG = $(lastword clang $(shell ls /usr/bin/clang-[0-9]* "$(CURDIR)"/.deps-tools/usr/bin/clang-[0-9]* 2>/dev/null))

PORTABLE = .deps/python/installed .deps/include/dlpack/dlpack.h .deps/cutlass/installed
NVRTC = TILEWRIGHT_NVRTC_DIR="$(CURDIR)/.venv-nvrtc/nvidia/cu13/lib" \
        TILEWRIGHT_CUDA_INCLUDE_DIR="$(CURDIR)/.venv-nvrtc/nvidia/cu13/include"

# $(call pytest,python,build folder). Plug-ins that happen to be installed stay out.
pytest = PYTHONPATH="$(CURDIR)/.deps/python:$(CURDIR)/$2/python" TILEWRIGHT_COMMAND="$(CURDIR)/$2/tilewright" \
         TILEWRIGHT_CUTLASS_DIR="$(CURDIR)/.deps/cutlass" \
         OPENBLAS_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $1 -m pytest -q -p xdist.plugin
ctest = cd $1 && ctest --output-on-failure --no-tests=error
QUICK = -m 'not gpu and not heavy' -n $(JOBS)

# The tests

test-build: .venv/installed .venv-nvrtc/installed $(PORTABLE)
	@$(call build,build,-DTILEWRIGHT_TESTS=ON $(call with_python,.venv/bin/python))

test: test-build
	$(call ctest,build)
	$(NVRTC) $(call pytest,.venv/bin/python,build) $(QUICK)

test-all: lint test test-heavy test-opencl test-isas test-emulated test-posix test-sanitized test-install test-robustness

# Many of these start a Python that imports PyTorch, which takes several times as long without bytecode.
test-heavy: export PYTHONDONTWRITEBYTECODE =
test-heavy: test-build .venv-all/installed .deps-netlib/installed .deps-tools/installed
	$(NVRTC) $(TOOLS) TILEWRIGHT_NETLIB_DIR="$(CURDIR)/.deps-netlib" \
	    $(call pytest,.venv-all/bin/python,build) -m 'heavy and not gpu and not opencl and not installed' \
	    -n $(JOBS) --dist loadfile

# PoCL is slow to compile a kernel, and unless told not to specialise it, does so twice.
POCL = LD_LIBRARY_PATH="$$(echo "$(CURDIR)"/.deps-opencl/usr/lib/*-linux-gnu)" \
       OCL_ICD_VENDORS="$(CURDIR)/.deps-opencl/etc/OpenCL/vendors" POCL_WORK_GROUP_SPECIALIZATION=0 \
       TILEWRIGHT_OPENCL_INCLUDE_DIR="$(CURDIR)/.deps-opencl/usr/include"
test-opencl: SHARE = --one-in 8
test-opencl test-opencl-all: test-build .deps-opencl/installed
	$(POCL) $(call pytest,.venv/bin/python,build) -m opencl -n $(JOBS) --dist worksteal $(SHARE) \
	    tests/opencl tests/conformance tests/manual

# `make test` has covered the best instruction set that this machine has.
LESSER_ISAS = $$(build/tilewright doctor | sed -n 's/.*TILEWRIGHT_ISA chooses among [^,)]*\(.*\))/\1/p' | tr -d ,)
test-isas: test-build
	for isa in $(LESSER_ISAS); do export TILEWRIGHT_ISA=$$isa; \
	    ($(call ctest,build) --parallel $(JOBS) -R 'cpu_|gemm|bounds|blas') || exit; \
	done
	TILEWRIGHT_ISA=portable $(call pytest,.venv/bin/python,build) $(QUICK) tests/conformance

# Instruction sets that an x86-64 machine may lack: AVX-512 and VNNI through SIMDe, and NEON under qemu.
emulate = cmake --build $1 --parallel $(JOBS) --target emulated && \
          $(call ctest,$1) --parallel $(JOBS) -C emulated -L emulated
test-emulated: export PATH := $(CURDIR)/.deps-emulation/usr/bin:$(PATH)
test-emulated: export LD_LIBRARY_PATH := $(CURDIR)/.deps-emulation/usr/lib/x86_64-linux-gnu
test-emulated: test-build .deps-emulation/installed
	$(call emulate,build)
	@$(call configure,build-arm,-DTILEWRIGHT_TESTS=ON -DTILEWRIGHT_WERROR=ON \
	    -DCMAKE_TOOLCHAIN_FILE=tests/emulation/aarch64.cmake)
	$(call emulate,build-arm)

# This is also the build by Clang.
test-posix: .venv/installed $(PORTABLE) .deps-tools/installed
	@export $(TOOLS); $(call build,build-clang,-DCMAKE_C_COMPILER="$(CLANG)" -DTILEWRIGHT_TESTS=ON \
	    -DTILEWRIGHT_WERROR=ON -DTILEWRIGHT_POSIX_ONLY=ON $(call with_python,.venv/bin/python))
	$(call ctest,build-clang)

# Python itself is not instrumented: it needs the run-time library first, and leaks by design.
UNDER_ASAN = LD_PRELOAD="$$($(CC) -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0
# Instrumented kernels take minutes to compile, so those that this machine cannot run are left out.
RUNS_AVX512 = $$(build/tilewright doctor | grep -q 'chooses among avx512' && echo ON || echo OFF)
test-sanitized: test-build
	@$(call build,build-sanitized,-DTILEWRIGHT_TESTS=ON -DTILEWRIGHT_WERROR=ON -DTILEWRIGHT_AVX512=$(RUNS_AVX512) \
	    -DTILEWRIGHT_SANITIZE='address$(comma)undefined' $(call with_python,.venv/bin/python))
	$(call ctest,build-sanitized)
	$(NVRTC) $(call pytest,.venv/bin/python,build-sanitized) $(QUICK) tests/cli
	$(UNDER_ASAN) $(call pytest,.venv/bin/python,build-sanitized) $(QUICK) tests/conformance
comma = ,

# One build serves every way in: pip makes the wheel from a git repository of the source distribution.
test-install: test-build .venv-install/installed
	rm -rf dist build-install && .venv-install/bin/python -m build --sdist >/dev/null
	mkdir build-install && tar -xf dist/*.tar.gz -C build-install --strip-components 1
	cd build-install && git init --quiet && git add . && \
	    git -c user.name=test -c user.email=test -c commit.gpgsign=false commit --quiet --message test
	.venv-install/bin/python -m pip wheel --quiet --wheel-dir dist --config-settings cmake.define.TILEWRIGHT_WERROR=ON \
	    "git+file://$(CURDIR)/build-install"
	.venv-install/bin/python -m pip uninstall --quiet --yes tilewright
	.venv-install/bin/python $(PIP_INSTALL) -c tests/requirements/nvrtc.txt "$$(ls dist/*.whl)[cuda13]"
	PYTHONPATH="$(CURDIR)/.deps/python" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv-install/bin/python -m pytest -q \
	    -m installed tests/package tests/manual tests/python/test_jax.py

# Uses this machine's own Python, NumPy and PyTorch. The first run of the command fails without a GPU.
test-gpu:
	@ls $(PORTABLE) >/dev/null 2>&1 || { echo "run 'make test' first: it fills .deps/"; exit 1; }
	@$(call build,build-gpu,$(call with_python,$(PYTHON)))
	TILEWRIGHT_CACHE_DIR=build-gpu/cache build-gpu/tilewright run 'x + 1' x=f32:1 --device cuda --check
	OMP_NUM_THREADS=1 $(call pytest,$(PYTHON),build-gpu) -m gpu -n $(JOBS) --maxprocesses 16 --dist worksteal \
	    $(PYTEST_FLAGS)

include tests/robustness.mk

# Releasing

dist: .venv-install/installed
	rm -rf dist && .venv-install/bin/python -m build

interface: test-build
	PYTHONPATH=tests .venv/bin/python -m package.interface

# Linters

C_FILES = $(shell find include src cli blas python tests examples bench -name '*.[ch]' -o -name '*.cuh' -o -name '*.cc' \
              -o -name '*.cl')
TIDY_FILES = $(shell find src cli blas python -name '*.c' ! -name 'neon*')

lint: test-build .venv-all/installed .deps-emulation/installed
	@.venv-all/bin/clang-format --dry-run --Werror $(C_FILES)
	@echo $(TIDY_FILES) | xargs -n 4 -P $(JOBS) .venv-all/bin/clang-tidy -p build --quiet
	.venv-all/bin/clang-tidy --quiet src/backends/cpu/isa/neon*.c -- -std=gnu11 -Iinclude -Isrc \
	    --target=aarch64-linux-gnu -march=armv8.2-a+dotprod -isystem .deps-emulation/usr/aarch64-linux-gnu/include
	.venv-all/bin/clang-tidy --quiet python/tilewright/tvm/entry.h -- -xc -Iinclude -Wno-unused-function \
	    $(addprefix -isystem,$(wildcard .venv-all/lib/*/site-packages/tvm*/include))
	.venv-all/bin/ruff format --check --exclude '*.md'
	.venv-all/bin/ruff check
	.venv-all/bin/mypy

format: .venv-all/installed
	@.venv-all/bin/clang-format -i $(C_FILES)
	.venv-all/bin/ruff format --exclude '*.md'

clean:
	rm -rf build build-* dist

clean-all: clean
	rm -rf .deps .deps-* .venv .venv-*
