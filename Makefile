# Each target sets up what it needs. docs/development.md describes them.

BUILD ?= build
JOBS ?= $(shell nproc)
PYTHON ?= /usr/bin/python3
# Off, so that a newer compiler's new warning does not stop a user. CI turns it on.
WERROR ?= OFF
SANITIZE ?= OFF
FUZZ_SECONDS ?= 600
PREFIX ?= /usr/local

export PYTHON
export TARN_BIN = $(abspath $(BUILD))/tarn

CONFIGURE = scripts/configure.sh $(BUILD) -DTARN_WERROR=$(WERROR) -DTARN_SANITIZE=$(SANITIZE)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all install package demo test sanitize interop trino lint format bench fuzz clean
.NOTPARALLEL:

all:
	@$(CONFIGURE)
	@$(COMPILE)

install: all
	@DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)" --strip

package: all
	@scripts/packages.sh package
	@scripts/package.sh $(BUILD)

demo: all
	@scripts/demo.sh $(BUILD)/tarn

test:
	@scripts/packages.sh build test npm package
	@scripts/clients.sh >/dev/null
	@$(CONFIGURE)
	@$(COMPILE) --target all unit_tests
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	$(PYTHON) -m pytest --numprocesses $$(($(JOBS) + 1)) $(PYTEST)

sanitize:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)-sanitize SANITIZE=ON \
		PYTEST='-m "not browser and not many_runs and not measures_memory and not unsanitized" $(PYTEST)'

interop: all
	@scripts/packages.sh build test
	@cmake $(BUILD) >/dev/null # Finds cmocka, if that came only now.
	@$(COMPILE) --target test_store
	@tools=$$(scripts/conda.sh interop) && \
		"$$tools/bin/python" -m pytest tests/interop $(PYTEST)

trino: all
	@scripts/packages.sh test
	$(PYTHON) -m pytest tests/trino $(PYTEST)

lint:
	@scripts/packages.sh build test lint
	@$(CONFIGURE)
	@$(COMPILE) --target build.ninja # Finds new sources, for clang-tidy.
	@scripts/lint.sh $(BUILD)

format:
	@scripts/packages.sh lint
	@scripts/format.sh

bench: all
	@scripts/packages.sh bench
	@tools=$$(scripts/conda.sh bench) && "$$tools/bin/python" -m bench $(BENCH)

fuzz:
	@scripts/packages.sh build test fuzz
	@CC=clang scripts/configure.sh $(BUILD)-fuzz -DTARN_WERROR=OFF -DTARN_SANITIZE=ON -DTARN_FUZZ=ON
	@cmake --build $(BUILD)-fuzz --parallel $(JOBS) --target fuzzers
	@scripts/fuzz.sh $(BUILD)-fuzz $(FUZZ_SECONDS) $(FUZZ)

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-fuzz
