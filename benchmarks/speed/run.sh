#!/bin/sh
# Time eegclf against its peers: sh benchmarks/speed/run.sh [--only PART]... [--against TREE]
# The peers get an environment of their own, since aeon holds Numba back.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
peers=${PEERS_VENV:-$root/.venv-peers}
requirements=$root/benchmarks/speed/requirements.txt

if ! cat "$requirements" "$root/pyproject.toml" | cmp -s - "$peers/.ready"; then
    "${PYTHON:-python3}" -m venv "$peers"
    "$peers/bin/python" -m pip install --quiet --requirement "$requirements" --editable "$root"
    cat "$requirements" "$root/pyproject.toml" > "$peers/.ready"
fi

unset PYTHONDONTWRITEBYTECODE  # An installed package has its bytecode.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1
PYTHONPATH=$root/benchmarks exec "$peers/bin/python" -m speed "$@"
