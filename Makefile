# `make` builds build/fntune, fetching into build/deps whatever libraries this machine lacks.
# The other targets are described in docs/install.md and docs/development.md.

PREFIX ?= /usr/local
BUILD ?= build
DEPS ?= build/deps
NEEDS ?= cjson sqlite cmocka nvrtc
CFLAGS ?= -O2 -g
PYTHON ?= python3
FUZZ_SECONDS ?= 600
MAKEFLAGS += --no-print-directory

VERSION := $(shell sed -n 's/.*FNTUNE_VERSION "\(.*\)"/\1/p' src/base/version.h)
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
PROJECT_FLAGS := -std=c11 -D_GNU_SOURCE -ffp-contract=off -pthread -Isrc -isystem $(DEPS)/include
COMPILE = $(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
# The fetched libraries lie beside the program, or one folder up for a build in a folder of its own.
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ -L$(DEPS)/lib -Wl,-rpath,'$$ORIGIN/deps/lib:$$ORIGIN/../deps/lib' \
	-lcjson -lsqlite3 -ldl -lm -o $@

SOURCES := $(sort $(wildcard src/*/*.c))
TORCH_LAUNCHER := src/export/torch/launch.c
TEMPLATES := $(wildcard templates/*/*.h templates/*/*.cuh)
EMBEDDED := $(sort $(TEMPLATES) $(wildcard configs/*.json templates/*.css templates/torch_op/*.py tuning-db/*.txt))
OBJECTS := $(SOURCES:%.c=$(BUILD)/objects/%.o) $(BUILD)/objects/embedded_files.o
LIBRARY_OBJECTS := $(filter-out $(BUILD)/objects/src/cli/%,$(OBJECTS))
UNIT_SOURCES := $(sort $(wildcard tests/*/test_*.c))
UNIT_TESTS := $(foreach source,$(UNIT_SOURCES),$(BUILD)/$(notdir $(source:.c=)))
FUZZER := tests/fuzz/fuzzer.c
IDLE_NVRTC := tests/compile/idle_nvrtc.c
SANITISED := build/sanitised
SANITISERS := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: all install uninstall dist demo test test-programs unit-tests fuzz bench bench-peers tuning-db lint lint-c \
	lint-python format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/fntune

$(DEPS)/ready: src/make/dependencies.sh
	CC='$(CC)' $< $(DEPS) $(NEEDS)
	@touch $@

$(BUILD)/fntune: $(OBJECTS)
	@echo "link $@"
	@$(LINK)

$(BUILD)/objects/%.o: %.c | $(DEPS)/ready
	@mkdir -p $(@D)
	@echo "compile $<"
	@$(COMPILE)

$(BUILD)/embedded_files.c: src/make/embed.sh $(EMBEDDED) $(BUILD)/launch.so configs $(wildcard templates/*/. tuning-db/.)
	@$< $(EMBEDDED) templates/torch_op/launch.so=$(BUILD)/launch.so >$@

# Exported PyTorch modules load this, so it takes none of the program's own flags.
$(BUILD)/launch.so: $(TORCH_LAUNCHER) $(wildcard src/export/torch/*.h templates/launch/*.h)
	@mkdir -p $(@D)
	@$(CC) -std=c11 $(WARNINGS) -O2 -s -fPIC -shared $< -o $@

$(BUILD)/objects/embedded_files.o: $(BUILD)/embedded_files.c
	@mkdir -p $(@D)
	@$(COMPILE)

$(foreach source,$(UNIT_SOURCES),$(eval $(BUILD)/$(notdir $(source:.c=)): $(BUILD)/objects/$(source:.c=.o)))
$(UNIT_TESTS): $(LIBRARY_OBJECTS)
	@$(LINK) -lcmocka

# The program finds the libraries that were fetched for it in deps/lib beside itself, so bin has only a link.
TARGET = $(DESTDIR)$(PREFIX)

install: all
	install -D $(BUILD)/fntune '$(TARGET)/lib/fntune/fntune'
	install -d '$(TARGET)/bin' '$(TARGET)/share/man/man1' '$(TARGET)/lib/fntune/deps/lib'
	ln -sfn ../lib/fntune/fntune '$(TARGET)/bin/fntune'
	for library in $(DEPS)/lib/libcjson.so.? $(DEPS)/lib/libsqlite3.so.? $(DEPS)/lib/libnvrtc*; do \
		[ ! -e $$library ] || install -m 644 $$library '$(TARGET)/lib/fntune/deps/lib' || exit; done
	umask 022 && $(PYTHON) src/make/man_page.py $(BUILD)/fntune docs/commands.md >'$(TARGET)/share/man/man1/fntune.1'
	install -D -m 644 src/cli/completion.bash '$(TARGET)/share/bash-completion/completions/fntune'
	for file in README.md $$(find docs -type f); do \
		install -D -m $$([ -x $$file ] && echo 755 || echo 644) $$file '$(TARGET)/share/doc/fntune/'$$file || exit; done
	install -D -m 644 docs/spec.schema.json '$(TARGET)/share/fntune/spec.schema.json'

uninstall:
	cd '$(TARGET)/' && rm -rf bin/fntune lib/fntune share/fntune share/doc/fntune share/man/man1/fntune.1 \
		share/bash-completion/completions/fntune

DISTRIBUTED := $(wildcard Makefile README.md pyproject.toml .ci .clang-* .gitignore src templates configs tuning-db tests docs)

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/fntune-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ \
		--transform='s,^,fntune-$(VERSION)/,S' $(DISTRIBUTED)

demo: all
	@$(BUILD)/fntune search flux_gated_adaln --db $(BUILD)/demo.db
	@$(BUILD)/fntune export --header flux_gated_adaln --db $(BUILD)/demo.db -o $(BUILD)/flux_gated_adaln.cuh
	@printf '\n%s\n\n%s\n' 'The header is $(BUILD)/flux_gated_adaln.cuh; docs/header.md shows how to call it.' 'Next, try:'
	@printf '  %s\n' '$(BUILD)/fntune show flux_gated_adaln --db $(BUILD)/demo.db' \
		'$(BUILD)/fntune search flux_gated_adaln --set name=wider --set sizes.D=5120' \
		'$(BUILD)/fntune --help' 'docs/tutorial.md, for a chain of your own'

unit-tests: $(UNIT_TESTS)

$(BUILD)/idle_nvrtc.so: $(IDLE_NVRTC)
	@$(CC) -std=c11 $(WARNINGS) -fPIC -shared $< -o $@

test-programs: all $(BUILD)/idle_nvrtc.so
	@$(MAKE) BUILD=$(SANITISED) CFLAGS='$(SANITISERS)' all unit-tests
	@ln -sfn ../deps $(SANITISED)/deps

test: test-programs
	$(PYTHON) tests/run.py $(TESTS)

$(BUILD)/fuzzer: $(BUILD)/objects/$(FUZZER:.c=.o) $(LIBRARY_OBJECTS)
	@$(LINK) -fsanitize=fuzzer

fuzz: all
	@$(MAKE) BUILD=build/fuzz CC=clang CFLAGS='$(SANITISERS) -fsanitize=fuzzer-no-link' build/fuzz/fuzzer
	$(PYTHON) tests/fuzz/fuzz.py build/fuzz/fuzzer $(FUZZ_SECONDS) $(TARGETS)

bench: all
	$(PYTHON) tests/bench/share_of_copy.py $(WORKLOADS)

bench-peers: export FNTUNE_DB ?= $(BUILD)/bench.db
bench-peers: all
	$(PYTHON) tests/bench/peers.py $(WORKLOADS)
	$(PYTHON) tests/bench/peers_report.py

tuning-db: all
	FNTUNE="$${FNTUNE:-$(BUILD)/fntune}" $(PYTHON) src/make/tuning_db.py

FORMATTED = $(TEMPLATES) $(wildcard src/*/*.[ch] src/*/*/*.[ch] tests/*/*.[ch] tests/*/*.cpp)

# At its default depth the analyser alone takes minutes.
ANALYSIS := -Xclang -analyzer-config -Xclang max-nodes=30000

lint: lint-python lint-c

lint-c: all
	clang-format --dry-run --Werror $(FORMATTED)
	printf '%s\n' $(SOURCES) $(TORCH_LAUNCHER) $(UNIT_SOURCES) $(FUZZER) $(IDLE_NVRTC) | xargs -n 1 -P "$$(nproc)" sh -c 'clang-tidy --quiet "$$0" -- $(PROJECT_FLAGS) $(ANALYSIS)'
	clang-tidy --quiet --checks=-bugprone-implicit-widening-of-multiplication-result,-bugprone-narrowing-conversions \
		tests/kernel/templates.cpp -- -std=c++17

lint-python:
	ruff check .
	ruff format --check .
	$(PYTHON) -m mypy

format:
	clang-format -i $(FORMATTED)
	ruff format .

clean:
	rm -rf build

-include $(wildcard $(BUILD)/objects/*/*/*.d)
