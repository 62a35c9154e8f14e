# Each target sets up what it needs. docs/internals/development.md describes them.

BUILD ?= build
JOBS ?= $(shell nproc)
PYTHON ?= /usr/bin/python3
# Off, so that a newer compiler's new warning does not stop a user. CI turns it on.
WERROR ?= OFF
SANITIZE ?= OFF
FUZZ_SECONDS ?= 600
# The tests whose code has threads.
RACES_UNITS = test_api test_decode test_process test_queue test_sql test_state
RACES ?= tests/races $(patsubst %,tests/e2e/test_%.py,alerts export http mysql_follow postgres postgres_follow \
	webhooks wire workers)
SOAK_MINUTES ?= 60
PREFIX ?= /usr/local

export PYTHON
export TARN_BIN = $(abspath $(BUILD))/tarn

CONFIGURE = scripts/configure.sh $(BUILD) -DTARN_WERROR=$(WERROR) -DTARN_SANITIZE=$(SANITIZE)
LONG = many_runs or measures_memory or unsanitized
SANITIZED_TESTS = -m "not (browser or $(LONG))"
# Options for ctest. PYTEST chooses among all tests, the long ones too.
UNITS ?= --label-exclude long
CHOSEN = $(or $(PYTEST),-m "not ($(LONG))")
# Tests spend much of their time waiting, so there is one more process than there are cores.
SIDE_BY_SIDE = --numprocesses $$(($(JOBS) + 1))
# For a target that runs pytest more than once: PYTEST may choose no test of this run.
OR_NONE_CHOSEN = $(if $(PYTEST),|| test $$? = 5)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all install package demo test long sanitize interop trino spark races soak lint format bench fuzz clean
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
	@ctest --test-dir $(BUILD) $(UNITS) --output-on-failure --no-tests=error >$(BUILD)/units.log 2>&1 & \
		$(PYTHON) -m pytest $(SIDE_BY_SIDE) $(CHOSEN); status=$$?; \
		wait $$! || status=$$?; cat $(BUILD)/units.log; exit $$status

long:
	@$(MAKE) --no-print-directory test UNITS='--label-regex long' PYTEST='-m "$(LONG)" $(PYTEST)'

sanitize:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)-sanitize SANITIZE=ON \
		UNITS='$(if $(ONE_IN),$(UNITS))' PYTEST='$(SANITIZED_TESTS) --one-in $(or $(ONE_IN),1) $(PYTEST)'

interop: all
	@scripts/packages.sh build test interop
	@cmake $(BUILD) >/dev/null # Finds cmocka, if that came only now.
	@$(COMPILE) --target test_store gate
	@tools=$$(scripts/conda.sh interop) && \
		"$$tools/bin/python" -m pytest $(SIDE_BY_SIDE) tests/interop $(PYTEST) $(OR_NONE_CHOSEN)
	@server=$$(scripts/conda.sh postgres) && TARN_TEST_POSTGRES=$$server \
		$(PYTHON) -m pytest $(SIDE_BY_SIDE) tests/e2e/test_postgres*.py $(PYTEST) $(OR_NONE_CHOSEN)
	@server=$$(scripts/conda.sh mysql) && TARN_TEST_MYSQL=$$server \
		$(PYTHON) -m pytest $(SIDE_BY_SIDE) tests/e2e/test_mysql*.py $(PYTEST) $(OR_NONE_CHOSEN)

trino: all
	@scripts/packages.sh test
	$(PYTHON) -m pytest tests/trino $(PYTEST)

spark: all
	@tools=$$(scripts/conda.sh spark) && "$$tools/bin/python" -m pytest tests/spark $(PYTEST)

races: TARN_BIN = $(abspath $(BUILD))-races/tarn
races:
	@scripts/packages.sh build test
	@scripts/configure.sh $(BUILD)-races -DTARN_WERROR=$(WERROR) -DTARN_RACES=ON
	@cmake --build $(BUILD)-races --parallel $(JOBS) --target tarn gate $(RACES_UNITS)
	RACES_UNITS="$(RACES_UNITS)" $(PYTHON) -m pytest --numprocesses $(JOBS) $(RACES) \
		$(SANITIZED_TESTS) $(PYTEST)

soak: all
	@scripts/packages.sh test
	SOAK_MINUTES=$(SOAK_MINUTES) $(PYTHON) -m pytest tests/soak $(PYTEST)

lint:
	@scripts/packages.sh build test lint
	@scripts/configure.sh $(BUILD)-lint -DTARN_WERROR=$(WERROR) -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
	@cmake --build $(BUILD)-lint --target build.ninja # Finds new sources, for clang-tidy.
	@scripts/lint.sh $(BUILD)-lint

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
	rm -rf $(BUILD) $(BUILD)-lint $(BUILD)-sanitize $(BUILD)-races $(BUILD)-fuzz
