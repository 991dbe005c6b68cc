PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

ifneq ($(wildcard ../shared/data),)
export SFUMATO_DATA_MIRROR ?= $(abspath ../shared/data)
endif

# Holds numba, torch, NumPy and the BLAS to the vector instructions that most processors have.
AVX2 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 \
	MKL_ENABLE_INSTRUCTIONS=AVX2 OPENBLAS_CORETYPE=Haswell NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR"
NUMERICAL_TESTS := tests/test_scoring.py tests/forecasts tests/kernels/test_kernels.py tests/training tests/methods \
	tests/estimator/test_regressor.py tests/estimator/test_storage.py tests/released --ignore tests/training/test_gpu_readiness.py

.PHONY: install demo reproduce report test test-avx2 lint docs bench gpu-check

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,dask,peers,tabicl,tabpfn]"
	touch $@

demo reproduce: $(READY)
	$(BIN)/sfumato $@ $(ARGS)

report: $(READY)
	$(BIN)/sfumato report $(ARGS)
	$(BIN)/python benchmarks/headlines.py

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

test-avx2: $(READY)
	$(AVX2) $(MAKE) test ARGS="$(or $(ARGS),$(NUMERICAL_TESTS))"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site
	cp site/README.html site/index.html

# Keeping freed memory spares the peers the page faults of their large temporaries.
TIMED_PYTHON := MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000 $(BIN)/python

bench: $(READY)
	$(TIMED_PYTHON) benchmarks/speed.py $(ARGS)

gpu-check: $(READY)
	$(TIMED_PYTHON) benchmarks/gpu_check.py $(ARGS)
