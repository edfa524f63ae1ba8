#!/bin/sh
# After `hdsa sweep experiments/star_pairs.toml`: dann and daml go on from each pair's naive model, as teacher does.
# Arguments, such as --data-dir, are passed to each run.
set -eu
for source in clothing tablets restaurants; do
    for target in clothing tablets restaurants; do
        [ "$source" != "$target" ] || continue
        pair="checkpoints/star_pairs/dataset=$source,target=$target"
        for method in dann daml; do
            hdsa --dataset "$source" --target "$target" --method "$method" --checkpoint "$pair,method=naive,seed=1" \
                --seed 1 --batch-size 128 --max-steps 250 --out "$pair,method=$method,seed=1" --resume "$@"
        done
    done
done
