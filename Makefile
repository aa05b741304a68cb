# Python 3.11 is the newest with a face detector that needs no download.
PYTHON ?= $(shell python3.11 -c 'print("python3.11")' 2>/dev/null || echo python3)
LIBRARIES = libegl1 libgl1 libgl1-mesa-dri libopengl0 libsm6 libice6 libxext6
# The tests of the station's page and of the ROS node. They skip where these cannot be had.
FOR_TESTS = $(if $(shell command -v google-chrome),,chromium) python3-roslaunch python3-rosmaster python3-rospy rosout \
	python3-sensor-msgs python3-geometry-msgs python3-diagnostic-msgs
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
missing = $(shell for name in $(1); do dpkg-query -W -f='$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done)
install = $(if $(shell command -v apt-get),$(if $(strip $(1)),$(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(2) $(1)),\
	@echo "Not Debian or Ubuntu: install your equivalents of $(strip $(1))")

.PHONY: setup demo test nightly libraries test-tools

setup: libraries .venv/installed

demo: setup
	.venv/bin/veilwing run lab-walk --out runs/demo

test: setup test-tools
	PATH="$$PATH:$(CURDIR)/.venv/python3.8/bin" .venv/bin/tox run-parallel --parallel-live \
		--skip-missing-interpreters $(if $(CI),false,true)

nightly: setup test-tools
	PATH="$$PATH:$(CURDIR)/.venv/python3.8/bin" .venv/bin/tox run -e nightly,onboard-py38-numpy123

libraries:
	$(call install,$(call missing,$(LIBRARIES)) $(shell $(PYTHON) -c 'import ensurepip' 2>/dev/null || echo $(notdir $(PYTHON))-venv))

test-tools: libraries
	-$(call install,$(call missing,$(FOR_TESTS)),--no-install-recommends)
	python3.8 -V 2>/dev/null || test -d .venv/python3.8 || ! command -v micromamba || \
		micromamba create -q -y -p $(CURDIR)/.venv/python3.8 -c conda-forge python=3.8

.venv/installed: pyproject.toml | libraries
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable . tox
	.venv/bin/python -c "from veilwing.slam_eval.backends.vocabulary import vocabulary_file; vocabulary_file()"
	touch $@
