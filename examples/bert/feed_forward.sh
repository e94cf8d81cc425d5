#!/bin/sh
# Runs the feed-forward block of BERT's first layer through the command line, and checks it.
#
#     feed_forward.sh [cpu|cuda] [model.safetensors]
#
# With no file, the weights are downloaded. TILEWRIGHT_COMMAND names the command (default: build/tilewright,
# or else the one on PATH), and PYTHON a Python with PyTorch, NumPy and safetensors.
set -eu

here=$(dirname "$0")
tilewright=${TILEWRIGHT_COMMAND:-$(command -v "$here/../../build/tilewright" || echo tilewright)}
reference() { "${PYTHON:-python3}" "$here/reference.py" "$@"; }

device=${1:-cpu}
case $device in
cpu) program='h = gelu(x @ w1.T + b1); h @ w2.T + b2 + x' ;;
cuda) program='h = gelu(x @ f16(w1).T + f16(b1)); h @ f16(w2).T + f16(b2) + x' ;;
*) echo "usage: $0 [cpu|cuda] [model.safetensors]" >&2 && exit 2 ;;
esac
weights=${2:-$(reference download)}
layer=$weights:bert.encoder.layer.0

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
reference input "$device" "$folder"

"$tilewright" run "$program" x="$folder/x.npy" \
    w1="$layer.intermediate.dense.weight:const" b1="$layer.intermediate.dense.bias:const" \
    w2="$layer.output.dense.weight:const" b2="$layer.output.dense.bias:const" \
    --device "$device" -o "$folder/y.npy" --json >"$folder/report.json"

reference check "$device" "$weights" "$folder"
