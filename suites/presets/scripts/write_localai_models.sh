#!/bin/sh
# write_localai_models.sh MODEL FOLDER
# Makes a folder from which LocalAI serves a GGUF file under the name "measured". LocalAI reads only that folder.
set -e
model=$1 folder=$2
mkdir -p "$folder"

# A split model is named by its first part, and its other parts must keep their names.
case $model in
*-00001-of-[0-9][0-9][0-9][0-9][0-9].gguf) set -- "${model%-00001-of-*}"-[0-9]*-of-"${model##*-of-}" ;;
*) set -- "$model" ;;
esac

first=
for part; do
    name=model${part#"${model%-00001-of-*}"}
    [ $# -gt 1 ] || name=model.gguf
    first=${first:-$name}
    [ ! -e "$folder/$name" ] || continue
    # A copy gets its name only when it is whole.
    ln -L "$part" "$folder/$name" 2>/dev/null || { cp "$part" "$folder/.part" && mv "$folder/.part" "$folder/$name"; }
done

# With a cache in RAM, each request would first wait for the last one's KV cache to be copied there.
cat >"$folder/measured.yaml" <<EOF
name: measured
backend: llama-cpp
parameters:
  model: $first
options:
  - cache_ram:0
EOF
