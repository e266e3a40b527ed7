#!/usr/bin/env bash
# Say what this host has and lacks, with the command that fixes each lack. Run this file; do not source it.
"${PYTHON:-python3}" "$(dirname "${BASH_SOURCE[0]}")/pypto-op" doctor "$@"
