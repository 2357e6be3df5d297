# make         builds the command-line tool and the Clang plugin
# make demo    runs a Kalman filter built with and without the plugin
# make test    runs every lint and test
# make bench   runs the benchmark and rewrites its figures in docs/
# make gpu-check checks and times kernels on an NVIDIA card; `make gpu-kernels` compiles them for another machine
# make install copies the tool, the plugin and the CMake package to $(DESTDIR)$(PREFIX)
# make package builds a Debian package of the same in target/package
# make python  builds the Python package for PYTHONPATH=python
# make wheel   builds a self-contained wheel in target/wheels; `make test-wheel` also installs and runs it
# make test-cargo-install   checks `cargo install --git` on the last commit, building from nothing
#
# Each installs the Debian packages that it lacks. To use an LLVM 22 from elsewhere, set
# LLVM_SYS_221_PREFIX to its prefix.

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
BUILD_DIR := $(TARGET_DIR)/release
PLUGIN := $(BUILD_DIR)/libmatforge_plugin.so

VENV := $(abspath $(TARGET_DIR))/venv/bin
LINK_PYTHON_MODULE := ln -sf "$(abspath $(BUILD_DIR))/libmatforge_python.so" python/matforge/_native.so

# Without this, PyO3 is rebuilt whenever PATH changes.
export PYO3_PYTHON ?= $(shell command -v python3)

PREFIX ?= /usr/local
PACKAGE_DIR := $(TARGET_DIR)/package

DEMO_DIR := $(TARGET_DIR)/demo
DEMO_FLAGS := -O3 -march=native -ffast-math
BENCH_ARGS := --update-docs

BUILD_PACKAGES = g++
TEST_PACKAGES = mlir-22-tools qemu-user cmake dpkg-dev gfortran libeigen3-dev
BENCH_PACKAGES = libeigen3-dev mlir-22-tools

ifeq ($(LLVM_SYS_221_PREFIX),)
unexport LLVM_SYS_221_PREFIX
BUILD_PACKAGES += llvm-22-dev clang-22
TEST_PACKAGES += lld-22 libclang-rt-22-dev
else
export LLVM_SYS_221_PREFIX
endif

ifeq ($(shell uname -m),x86_64)
# The NEON tests are cross-compiled. Debian has libxsmm for x86-64 only.
TEST_PACKAGES += libc6-dev-arm64-cross libgcc-$(GCC_MAJOR)-dev-arm64-cross
BENCH_PACKAGES += libxsmm-dev
endif

# These two are expanded inside recipes, once the build packages are there.
GCC_MAJOR = $(firstword $(subst ., ,$(shell PATH=/usr/bin:$$PATH g++ -dumpversion)))
CLANG = "$(shell LLVM_SYS_221_PREFIX="$(LLVM_SYS_221_PREFIX)" scripts/llvm-bindir)/clang"

.PHONY: build demo python wheel test-wheel install package test test-cargo-install bench lint toolchain
# Cargo is parallel by itself, apt takes a lock, and timings need a quiet machine.
.NOTPARALLEL:

build: toolchain
	cargo build --release $(BUILD_TARGETS)

# The filter is compiled twice under two names. The program that checks it goes without
# -ffast-math, so that it notices a NaN.
demo: build
	@mkdir -p "$(DEMO_DIR)"
	$(CLANG) -fenable-matrix $(DEMO_FLAGS) -Dkalman_filter=kalman_filter_stock \
	    -c examples/kalman/filter.c -o "$(DEMO_DIR)/stock.o"
	$(CLANG) -fenable-matrix $(DEMO_FLAGS) -Dkalman_filter=kalman_filter_matforge -fpass-plugin="$(PLUGIN)" \
	    -c examples/kalman/filter.c -o "$(DEMO_DIR)/matforge.o"
	$(CLANG) -fenable-matrix -O1 examples/kalman/compare.c examples/kalman/scenario.c \
	    "$(DEMO_DIR)/stock.o" "$(DEMO_DIR)/matforge.o" -lm -o "$(DEMO_DIR)/kalman"
	@"$(DEMO_DIR)/kalman"

# Root often has no Rust toolchain, so `sudo make install` takes what `make` has built.
install: $(if $(SUDO_USER),,build)
	scripts/install-tree "$(BUILD_DIR)" "$(DESTDIR)$(PREFIX)"

package: build
	@scripts/install-packages dpkg-dev
	scripts/build-deb "$(BUILD_DIR)" "$(PACKAGE_DIR)"

test-cargo-install: toolchain
	scripts/check-cargo-install

python: toolchain
	cargo build --release -p matforge-python
	$(LINK_PYTHON_MODULE)

# Static linking changes most crates, so it has a build directory of its own.
wheel: toolchain
	@scripts/python-environment "$(TARGET_DIR)/venv-wheel" python/requirements-wheel.txt
	rm -rf "$(TARGET_DIR)/wheels"
	PATH="$(abspath $(TARGET_DIR))/venv-wheel/bin:$$PATH" maturin build --release --interpreter python3 \
	    --target-dir "$(TARGET_DIR)/static" --out "$(TARGET_DIR)/wheels"

test-wheel: wheel
	scripts/check-wheel "$(TARGET_DIR)"/wheels/*.whl

# The Python module is built with the tests, and so shares their dependencies' features and their code.
# One selection of packages throughout, since another changes features and builds most crates again.
test: BUILD_TARGETS = --workspace --lib --bins --tests
test: lint demo
	@scripts/install-packages $(TEST_PACKAGES)
	"$(TARGET_DIR)/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps -r tests/numpy/requirements-cuda.txt
	$(LINK_PYTHON_MODULE)
	PATH="$(VENV):$$PATH" cargo test --release --workspace
	"$(VENV)/pytest" --quiet --numprocesses 2

bench: BUILD_TARGETS = --workspace --lib --bins --tests
bench: build
	$(LINK_PYTHON_MODULE)
	@scripts/install-packages $(BENCH_PACKAGES)
	@scripts/python-environment "$(TARGET_DIR)/venv-bench" bench/python/requirements.txt
	PATH="$(abspath $(TARGET_DIR))/venv-bench/bin:$$PATH" "$(BUILD_DIR)/matforge-bench" $(BENCH_ARGS)

PYTHON ?= python3
GPU_CHECK := -B tests/numpy/gpu_check.py
.PHONY: gpu-check gpu-kernels

gpu-check: build python
	PYTHONPATH=python PATH="$(abspath $(BUILD_DIR)):$$PATH" $(PYTHON) $(GPU_CHECK)

gpu-kernels: build
	@scripts/python-environment "$(TARGET_DIR)/venv" tests/requirements.txt
	PATH="$(abspath $(BUILD_DIR)):$$PATH" "$(TARGET_DIR)/venv/bin/python" $(GPU_CHECK) --kernels "$(TARGET_DIR)/gpu-kernels" --compile-only

lint: toolchain
	cargo fmt --all --check
	cargo clippy --release --workspace --all-targets -- -D warnings
	@scripts/python-environment "$(TARGET_DIR)/venv" tests/requirements.txt
	"$(VENV)/ruff" check --no-cache
	"$(VENV)/ruff" format --no-cache --check
	"$(VENV)/mypy" --cache-dir "$(TARGET_DIR)/mypy"

toolchain:
	@scripts/install-packages $(BUILD_PACKAGES)
	@scripts/llvm-bindir >/dev/null
