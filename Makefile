# Python 3.11 is the newest with a face detector that needs no download.
PYTHON ?= $(shell python3.11 -c 'print("python3.11")' 2>/dev/null || echo python3)
LIBRARIES = libegl1 libgl1 libgl1-mesa-dri libopengl0 libsm6 libice6 libxext6
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: setup demo test libraries

setup: libraries .venv/installed

demo: setup
	.venv/bin/veilwing run lab-walk --out runs/demo

test: setup
	.venv/bin/tox

libraries:
	@missing=$$(for name in $(LIBRARIES); do \
		dpkg-query -W -f='$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || missing="$$missing $(notdir $(PYTHON))-venv"; \
	if ! command -v apt-get >/dev/null; then echo "Not Debian or Ubuntu: install your equivalents of $(LIBRARIES)"; \
	elif [ -n "$$missing" ]; then \
		$(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $$missing; fi

.venv/installed: pyproject.toml | libraries
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable . tox
	touch $@
