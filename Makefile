# Every target does its own set-up in $(VENV). It needs Python 3.11, and for the tests a C compiler.
PYTHON ?= python3.11
# Only check-install and pictologics, a peer in the benchmarks, need this one.
PYTHON_312 ?= python3.12
VENV ?= .venv

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
RUN_READY := $(VENV)/.ready-to-run
TEST_READY := $(VENV)/.ready-to-test
FLARE_READY := build/flare/.ready
FLASH_READY := build/flash-radiomics/.ready
PICTOLOGICS_READY := build/pictologics/.ready

.PHONY: demo test test-slow lint benchmarks extraction-peers accuracy bundle check-deploy check-install
.NOTPARALLEL:

demo: $(RUN_READY)
	$(BIN)/fedmarker demo

test: $(TEST_READY)
	$(BIN)/pytest -n 2

test-slow: $(TEST_READY)
	$(BIN)/pytest -n 2 -m slow

lint: $(TEST_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A missed target fails the run, once the other scripts have had their turn.
each_script = @failed=0; for script in $(1); do \
		echo "$$script"; $(BIN)/python $$script || failed=1; \
	done; exit $$failed

benchmarks: $(TEST_READY) $(FLARE_READY) extraction-peers
	$(call each_script,$(wildcard benchmarks/*.py))

extraction-peers: $(FLASH_READY) $(PICTOLOGICS_READY)

bundle:
	PYTHON=$(PYTHON) deploy/bundle/build.sh

# Needs Docker Compose (but no engine), promtool, systemd-analyze and shellcheck.
check-deploy: $(RUN_READY)
	deploy/check.sh $(VENV)

# Installs the last commit from a wheel and from a git URL, in environments of its own: 6 GB each.
check-install:
	tests/install/check.sh $(PYTHON) $(PYTHON_312)

accuracy: $(TEST_READY)
	$(call each_script,$(filter-out benchmarks/accuracy/peers_%,$(wildcard benchmarks/accuracy/*.py)))

# A peer in the benchmarks. It stays out of $(VENV), so that nothing else can start it.
$(FLARE_READY):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check nvflare==2.9.0 numpy
	touch $@

# flash-radiomics declares none of its dependencies.
$(FLASH_READY):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check flash-radiomics==1.0.0 \
		numpy h5py SimpleITK pykwalify PyWavelets scipy scikit-image scikit-learn trimesh
	touch $@

# Its first import compiles for minutes. Without Python 3.12 the benchmark runs without it.
$(PICTOLOGICS_READY):
	@if $(PYTHON_312) -m venv $(@D); then \
		$(@D)/bin/python -m pip install --quiet --disable-pip-version-check pictologics==0.9.0 \
		&& $(@D)/bin/python -c 'import pictologics' && touch $@; \
	else echo "pictologics is left out: set PYTHON_312 to a Python 3.12."; fi

$(RUN_READY): pyproject.toml constraints.txt
	@echo "Setting up $(VENV). The first time takes a few minutes."
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	$(BIN)/python -m fedmarker.features.warm_up
	touch $@

# The tests' references install in no ordinary way: PyRadiomics builds against NumPy without
# declaring it, and neuroHarmonize asks for NumPy 1 though it runs on 2.
$(TEST_READY): $(RUN_READY)
	$(INSTALL) -e '.[dev]' setuptools wheel
	$(INSTALL) --no-build-isolation pyradiomics
	$(INSTALL) --no-deps neuroHarmonize neuroCombat
	touch $@
