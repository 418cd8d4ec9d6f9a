#!/bin/sh
# Everything that needs a GPU, in four parts that are each sized for under ten minutes on an H100.
#
#     sh scripts/gpu_checks.sh ~/leaves results tests|paths|study|speed [another version's python]
#
# A command that fails or runs out of time is named, and the others still run.
data=$1 out=$2 part=$3 earlier=$4
mkdir -p "$out"

step() {
    name=$1
    shift
    timeout 570 python "$@" >"$out/$name.log" 2>&1 || echo "FAILED: $name"
}
train() {
    name=$1
    shift
    step "$name" -m leaflab train "data.path=$data" "out=$out/$name" "$@"
}

case $part in
tests)
    step tests -m pytest -m gpu -n 3
    ;;
paths) # Nothing here is timed, so they run side by side.
    export OMP_NUM_THREADS=2
    (train field experiment=field; train spots experiment=spots steps=100) &
    (train best experiment=best epochs=3; step audit -m leaflab audit "data.path=$data" "out=$out/audit") &
    train compiled model=resnet18 epochs=2 train.compile=true &
    (
        train fast experiment=fast
        train method model=resnet18 epochs=2 mixup=0.2 cutmix=1 ema=0.99 accumulate=2 "teacher=$out/fast" &
        step explain -m leaflab explain "run=$out/fast" "images=$(ls -d "$data"/*/ | head -1)" "out=$out/maps"
        step export -m leaflab export "run=$out/fast" "out=$out/fast.onnx"
        wait
    ) &
    (
        step ablate -m leaflab ablate "data.path=$data" model=resnet18 epochs=1 folds=2 \
            'changes.SE.insert={layer3:se}' 'devices=[cuda:0,cuda:0]' "out=$out/ablation"
        step corrupt -m leaflab evaluate "run=$out/ablation" 'corrupt=[blur]'
    ) &
    step torchrun -m torch.distributed.run --standalone --nproc-per-node gpu -m leaflab train \
        "data.path=$data" model=resnet18 epochs=2 "out=$out/torchrun"
    wait
    ;;
study)
    step study scripts/benchmark.py "$data" --tasks study --studies papers frozen --repeats 1 \
        ${earlier:+--earlier "$earlier"}
    ;;
speed)
    step speed scripts/benchmark.py "$data" --tasks train large predict accuracy \
        --models alexnet_inception --peers plain tuned
    ;;
*)
    echo "The part is tests, paths, study or speed." >&2
    exit 2
    ;;
esac
