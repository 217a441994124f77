# Teaches the focus alone, so the answers stay the backbone's. From boxes, the decoder does not run:
#   coco="--annotations instances_train.json --images train"; alone="--use_memory false --history_window 6"
#   camvr data build objects $coco --pointing --part 0 0.65 --rounds 5 --out pointing.jsonl
#   camvr train --config recipes/configs/smolvlm_256m_focus.yaml $alone --output_dir runs/focus
# Or from the decoder's attention:
#   camvr data build objects $coco --pointing --part 0 0.5 --out half.jsonl
#   python -m eval.benchmarks.memory.sample half.jsonl --kinds named --strip --out bare.jsonl
#   camvr train --config recipes/configs/smolvlm_256m_focus.yaml $alone --train_data bare.jsonl --output_dir runs/no-boxes
# To measure whether it helps the answers, and how well it chooses tokens:
#   ask="camvr data build objects --presence --undescribed --min_photos 1 --max_photos 1"; test="--annotations instances_test.json --images test"
#   $ask $coco --min_area 0 --part 0.65 0.8 --out all.jsonl
#   $ask $test --min_area 0 --max_area 0.05 --out all-small.jsonl
#   for name in all all-small; do python -m eval.benchmarks.memory.sample $name.jsonl --kinds presence --out $name-presence.jsonl; done
#   camvr train --init_from runs/focus --focus_again crop --train_data all-presence.jsonl --output_dir runs/crop \
#     --lora_rank 8 --max_steps 50 --per_device_train_batch_size 2 --learning_rate 1e-3 --module_learning_rate 1e-3 \
#     --lr_scheduler_type cosine --warmup_steps 0.05 --independent_turn_share 0 --teacher_share 0 --seed 0
#   camvr eval --model runs/crop --data all-small-presence.jsonl --metrics acc --max_new_tokens 3 --out runs/crop-test
#   $ask $test --out there.jsonl
#   python -m eval.benchmarks.memory.dropping --model runs/focus --data there.jsonl --out dropping.json
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
train_data: pointing.jsonl
output_dir: runs/focus
seed: 0

focus_grid: 16
independent_turn_share: 0 # no answer is taught
teacher_share: 1.0 # for a probe that has no boxes
memory_learning_rate: 0

max_steps: 200
per_device_train_batch_size: 16
module_learning_rate: 5.0e-3
weight_decay: 0.5
lr_scheduler_type: cosine
warmup_steps: 0.05
logging_steps: 20
save_steps: 100
