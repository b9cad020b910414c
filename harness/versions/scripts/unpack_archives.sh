#!/bin/sh
# Unpacks and removes all that is in ./archives. env/bin then leads to the folder of a program, if it is there.
: "${program:?}"

mkdir unpacked env || exit
for archive in archives/*; do
    case $archive in
    *.zip) tool=unzip ;;
    *.zst) tool=zstd ;;
    *) tool=gzip ;;
    esac
    command -v $tool >/dev/null || { echo "$tool is not installed, and $archive needs it" >&2 && exit 1; }
    case $tool in
    unzip) unzip -q -o "$archive" -d unpacked ;;
    *) tar -x --no-same-owner --use-compress-program=$tool -f "$archive" -C unpacked ;;
    esac || exit
done
rm -r archives

# The layout of the archives has changed over time.
found=$(find unpacked -type f -name "$program" | head -n 1)
[ -n "$found" ] || exit 0
# Some zip files do not keep the modes.
chmod u+x "${found%/*}"/*
ln -s "../${found%/*}" env/bin
