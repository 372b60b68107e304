PYTHON ?= python3
VENV ?= .venv
GRAPHS ?= 5000
FILES ?= 10000
COMBINATIONS ?= 20000
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

# The tests start hundreds of processes, each of which would compile Clave's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-system test-gpu fuzz lint docs conformance models bench bench-avx2 bench-generation bench-gpu device

demo: device
	$(BIN)/clave verify --model resnet50
	$(BIN)/clave perf --model resnet50

test: $(VENV)/.has-test device
	$(BIN)/lit -sv test
	$(BIN)/pytest -q -n auto --maxprocesses 8

test-system: $(VENV)/.has-sweep device
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m system

test-gpu: $(VENV)/.has-test
	$(BIN)/clave verify --gpu examples/negated_difference.mlir
	CLAVE_DEVICE= $(BIN)/pytest -q -n auto --maxprocesses 8 -m kernel

fuzz: $(VENV)/.has-sweep device
	CLAVE_FUZZ_GRAPHS=$(GRAPHS) CLAVE_FUZZ_FILES=$(FILES) \
	  $(BIN)/pytest -q -n auto --maxprocesses 4 -m "" test/fuzz
	CLAVE_SWEEP_COMBINATIONS=$(COMBINATIONS) \
	  $(BIN)/pytest -q -n auto --maxprocesses 4 -m system test/sweep

lint: $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.created
	$(BIN)/python docs/generate.py

conformance: $(VENV)/.has-test device
	$(BIN)/python test/helpers/conformance_report.py docs/operators.md

models: $(VENV)/.has-bench $(VENV)/.has-test device
	$(BIN)/python benchmarks/check_models.py
	$(BIN)/python benchmarks/half_errors.py
	$(BIN)/python benchmarks/half_accuracy.py
	$(BIN)/python benchmarks/int8.py accuracy
	$(BIN)/python benchmarks/ort_tools.py
	$(BIN)/pytest -q -m system test/system/test_onnxruntime_tools.py -k "hqq or gptq"
	$(BIN)/python benchmarks/check_generation.py
	$(BIN)/python benchmarks/bridges.py
	$(BIN)/python benchmarks/written_models.py

bench: $(VENV)/.has-bench device
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/open_sizes.py
	$(BIN)/python benchmarks/shipped.py
	$(BIN)/python benchmarks/suppression.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/threads.py
	$(BIN)/python benchmarks/start_up.py
	$(BIN)/python benchmarks/int8.py cpu
	$(BIN)/python benchmarks/exports.py
	$(BIN)/python benchmarks/compile_times.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/shapes_memory.py
	$(BIN)/python benchmarks/limits.py

bench-avx2: $(VENV)/.has-bench device
	benchmarks/only_avx2.sh $(BIN)/python benchmarks/speed.py
	benchmarks/only_avx2.sh $(BIN)/python benchmarks/int8.py cpu

bench-generation: $(VENV)/.has-bench device
	$(BIN)/python benchmarks/generation.py

bench-gpu: $(VENV)/.has-bench
	$(BIN)/python benchmarks/gpu.py --tune-seconds 15 --compile-times
	$(BIN)/python benchmarks/gpu_operators.py
	$(BIN)/python benchmarks/wide.py
	$(BIN)/python benchmarks/open_sizes.py --target gpu
	$(BIN)/python benchmarks/int8.py gpu
	$(BIN)/python benchmarks/gpu_generation.py

# Some drivers list a device that builds nothing, so this runs a kernel.
device: $(VENV)/.created
	@$(BIN)/clave verify examples/negated_difference.mlir > /dev/null 2>&1 || { \
	  echo "No OpenCL device works here, so Intel's CPU runtime (about 800 MB) goes into $(VENV)."; \
	  $(PIP) install -q -e '.[cpu]' && $(BIN)/clave verify examples/negated_difference.mlir > /dev/null; }

$(VENV)/.has-%: $(VENV)/.created
	$(PIP) install -q -e '.[$*]'
	@touch $@

$(VENV)/.created: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP) install -q -e .
	@touch $@
