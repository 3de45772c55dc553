PYTHON ?= python3
PYTHON310 ?= python3.10
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
DATA ?= data
PROCESSES ?= 1

# These reach commands through the environment, so that any file name stays a file name.
override INPUT := $(value INPUT)
override MODEL := $(or $(value MODEL),starter)
override DATA := $(value DATA)
export INPUT TOPIC MODEL DATA
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
# A sourced ROS installation would mix its libraries with the wheels in .venv.
unexport PYTHONPATH AMENT_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION
export LD_LIBRARY_PATH := $(shell printf %s "$$LD_LIBRARY_PATH" | tr : '\n' | grep -v '^/opt/ros/' | paste -sd: -)
# Training on a CPU frees and takes the same large blocks at every step. Keeping them saves the page faults.
KEEP_MEMORY := MALLOC_MMAP_THRESHOLD_=4000000000 MALLOC_TRIM_THRESHOLD_=16000000000

.PHONY: demo test lint test-gpu benchmark gate planners soak compat models starter ablation

demo: .venv/.messages
	@$(BIN)/python -m informer_ros.demo --model="$$MODEL" --topic="$$TOPIC" -- "$$INPUT"

test: lint .venv/.messages
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-gpu: .venv/.test
	$(BIN)/python -c "from informer_model.runtime.backend import has_gpu; has_gpu() or exit('No NVIDIA GPU was found.')"
	$(BIN)/pytest -m gpu

benchmark: .venv/.demo
	$(BIN)/informer benchmark
	$(BIN)/informer benchmark --model "$$MODEL"
	$(BIN)/python -m informer_model.benchmark.messages
	$(BIN)/python -m informer_ros.benchmark --model "$$MODEL"
	$(BIN)/python -m informer_model.benchmark.logs --model "$$MODEL" $${INPUT:+"$$INPUT"}

gate: .venv/.demo
	$(BIN)/python -m benchmarks.gate "$$DATA" $(if $(RECORD),--record)

planners: .venv/.demo
	$(BIN)/python -m benchmarks.objects --model "$$MODEL" "$$DATA/semantic_kitti"
	$(BIN)/python -m benchmarks.calibration --model "$$MODEL" "$$DATA/semantic_kitti"
	$(BIN)/python -m benchmarks.planner_products --model "$$MODEL" "$$DATA/semantic_kitti"

soak: .venv/.test .venv/.messages
	$(BIN)/python -m informer_ros.benchmark --model "$$MODEL" --trials soak --seconds 1200

TRAIN := $(KEEP_MEMORY) $(BIN)/torchrun --nproc-per-node $(PROCESSES) --master-addr 127.0.0.1 -m informer_model train
models: runs/instances/model runs/instances_fast/model runs/instances_large/model
starter: runs/instances/model

# Each recipe starts from the model of the one before it.
runs/instances/model: | runs/starter_finish/model
runs/instances_fast/model: | runs/fast_finish/model
runs/instances_large/model: | runs/large_settle/model
runs/instances/model: private INIT := init=runs/starter_finish/model
runs/instances_fast/model: private INIT := init=runs/fast_finish/model
runs/instances_large/model: private INIT := init=runs/large_settle/model
runs/starter_world/model: | runs/starter_refine/model
runs/starter_world_long/model: | runs/starter_world/model
runs/starter_weather/model runs/large_world/model: | runs/starter_world_long/model
runs/starter_deep/model: | runs/starter_weather/model runs/large_settle/model
runs/large_refine/model: | runs/large_world/model
runs/large_settle/model: | runs/large_refine/model
runs/large_deep/model: | runs/large_settle/model
runs/starter_settle/model runs/fast_world/model: | runs/starter_deep/model
runs/starter_finish/model: | runs/starter_settle/model
runs/fast_settle/model: | runs/fast_world/model runs/large_deep/model
runs/fast_finish/model: | runs/fast_settle/model
runs/starter_refine/model: | runs/starter/model
runs/%/model: | .venv/.demo
	$(TRAIN) $* $(INIT) data_root="$$DATA"

ablation: .venv/.demo
	$(KEEP_MEMORY) $(BIN)/informer ablation --config table4_cityscapes --two-rows data_root="$$DATA"

# Neither environment has torch: both run a model that .venv has exported, as a vehicle does.
VEHICLE := av filelock llvmlite lz4 mcap onnx opencv-python-headless openvino pillow pydantic pyyaml rosbags scipy tqdm typer zstandard pytest
compat: export INFORMER_TOY_ONNX := $(CURDIR)/.venv/toy.onnx
compat: .venv/.test .venv-kilted/.ready .venv-humble/.ready
	PYTHONPATH=test $(BIN)/python -m support.toy "$$INFORMER_TOY_ONNX"
	.venv-kilted/bin/pytest test/ros
	.venv-humble/bin/pytest test/model/media test/model/batch/test_pictures.py test/model/perception

.venv-kilted/.ready: Makefile constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) -c constraints.txt $(VEHICLE) \
		$(addprefix ros-kilted-,'rclpy[fastrtps]' sensor-msgs diagnostic-msgs nav-msgs visualization-msgs)
	touch $@

.venv-humble/.ready: Makefile
	$(PYTHON310) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) $(VEHICLE) 'numpy==1.21.*' 'opencv-python-headless==4.5.*'
	touch $@

.venv/.demo: setup.py constraints.txt
	@echo "Setting up .venv. The first time, this takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -c constraints.txt -e '.[ros,ros-generators]'
	@touch $@

# Without a compiler the demo shows the overlay alone, and some tests skip. The next `make` tries again.
.venv/.messages: informer_ros/build_messages.py | .venv/.demo
	-@$(BIN)/python -m informer_ros.build_messages && touch $@

.venv/.test: .venv/.demo
	$(BIN)/python $(INSTALL) -c constraints.txt -e '.[ros,ros-generators,test]'
	@touch $@
