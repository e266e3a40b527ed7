# Entry points to pypto-op. The first use sets up what it needs; `make help` lists the targets.
# make exits with 2 on any failure. To tell a wrong result (1) from no verdict (2), call scripts/pypto-op itself.

PYPTO_OP = $(or $(PYTHON),python3) scripts/pypto-op

# What was typed reaches the toolkit as text: neither make nor the shell expands it.
unexport OP CASE LEVELS RUN_MODE FULL ARGS SOURCE TO NAME BUDGET
pypto_typed = $(if $(filter command environment,$(origin $1)),$(value $1))
pypto_quoted = '$(subst ','\'',$1)'
pypto_option = $(if $(call pypto_typed,$1),$2$(call pypto_quoted,$(call pypto_typed,$1)))
pypto_words = $(foreach word,$(call pypto_typed,$1),$(call pypto_quoted,$(if $(findstring /,$(word)),,$2)$(word)))

pypto_args = $(call pypto_words,ARGS)
pypto_selection = $(strip $(call pypto_words,OP) $(if $(filter-out 0,$(call pypto_typed,FULL)),--full)) \
	$(call pypto_option,CASE,--case=) $(call pypto_option,LEVELS,--levels=) $(call pypto_option,RUN_MODE,--run_mode=)
pypto_makefile := $(lastword $(MAKEFILE_LIST))

.PHONY: help setup verify watch bench tune package catalog lint env chips build npu update

help: ## List the targets. Each passes ARGS="..." on to pypto-op
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-8s %s\n", $$1, $$2}' $(call pypto_quoted,$(pypto_makefile))

setup: ## Install the toolkit, torch, PyPTO and the git hook
	@$(PYPTO_OP) setup

verify: ## Compare kernels with their goldens: [OP="a b"] [FULL=1] [CASE=id] [LEVELS=0,1] [RUN_MODE=npu|cpu|sim]
	@$(PYPTO_OP) verify $(pypto_selection) $(pypto_args)

watch: ## Verify again on every save: OP=name
	@$(PYPTO_OP) watch $(pypto_selection) $(pypto_args)

bench: ## Verify, then time: OP=name
	@$(PYPTO_OP) bench $(pypto_selection) $(pypto_args)

tune: ## Search for the best verified block and tile sizes: OP=name [BUDGET=10m]
	@$(PYPTO_OP) tune $(pypto_selection) $(call pypto_option,BUDGET,--budget=) $(pypto_args)

package: ## Build a wheel of torch operators, in dist/: [OP="a b"] [NAME=acme_ops]
	@$(PYPTO_OP) package $(call pypto_words,OP) $(if $(filter command line,$(origin NAME)),$(call pypto_option,NAME,--name=)) $(pypto_args)

catalog: ## Write a static site of the operators, in site/
	@$(PYPTO_OP) catalog $(pypto_args)

lint: ## Find execution-constraint violations: [OP="a b"]
	@$(PYPTO_OP) lint $(call pypto_words,OP,custom/) $(pypto_args)

env: ## Say what this host has and lacks
	@$(PYPTO_OP) doctor $(pypto_args)

chips: ## Print the ids of idle chips
	@$(PYPTO_OP) chips $(pypto_args)

build: ## Install PyPTO, or build it from your checkout: [SOURCE=dir]
	@$(PYPTO_OP) build $(call pypto_option,SOURCE,--source=) $(pypto_args)

npu: ## Check the host, claim an idle chip and verify on it: [OP="a b"] [ARGS=--wait]
	@$(PYPTO_OP) npu $(pypto_selection) $(pypto_args)

update: ## Move to a newer template and toolkit, keeping your edits: [TO=revision|wheel|checkout]
	@$(PYPTO_OP) update $(call pypto_option,TO)

# Only in pypto-op's own repository: a workspace receives the part above.
.PHONY: demo test test-fast check

demo: ## Generate a softmax in a temporary folder and verify it
	@folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && command="$$PWD/scripts/pypto-op" && cd "$$folder" && \
	$(or $(PYTHON),python3) "$$command" new softmax --kind reduction && $(or $(PYTHON),python3) "$$command" verify softmax

test: ## Run the test suite on every core
	@$(or $(PYTHON),python3) .ci/develop.py pytest -n auto --dist worksteal $(pypto_args)

test-fast: ## Run the tests that are not marked slow, in about a minute
	@$(or $(PYTHON),python3) .ci/develop.py pytest -n auto --dist worksteal -m "not slow" $(pypto_args)

check: ## Run ruff, mypy and the layer check
	@$(or $(PYTHON),python3) .ci/develop.py bash .ci/check
