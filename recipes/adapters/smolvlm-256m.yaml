# Makes the adapter in recipes/adapters/smolvlm-256m, in about two hours and 13 GB on one core with bfloat16. The presence
# questions are on photos that the focus does not train on otherwise, so that the decoder learns how far to trust it.
#   out=data/adapter; coco="--annotations instances_train.json --images train"
#   camvr data build objects $coco --pointing --part 0 0.65 --rounds 3 --out $out/pointing.jsonl
#   camvr data build objects $coco --presence --undescribed --part 0.65 0.8 --min_area 0 --min_photos 1 --max_photos 1 --out $out/presence.jsonl
#   camvr data build everyday --images train --dialogues 500 --views 140 --out $out/everyday
#   camvr data build mtif --dialogues 150 --val_dialogues 10 --test_dialogues 40 --train_scenes 30 --out $out/mtif
#   camvr train --config recipes/adapters/smolvlm-256m.yaml
# For the control with the full history, add
#   --use_focus false --focus_again none --module_learning_rate 0 --recall_tokens 4096 --recall_pictures 16
backbone: HuggingFaceTB/SmolVLM-256M-Instruct
train_data:
  # Most of a batch is pointing, which needs no decoder. The run sees the others about once, and half of MTIF.
  - {path: data/adapter/pointing.jsonl, weight: 0.8125, independent_turn_share: 0}
  - {path: data/adapter/everyday/train.jsonl, weight: 0.125, independent_turn_share: 0.25}
  - {path: data/adapter/presence.jsonl, weight: 0.05, independent_turn_share: 0}
  - {path: data/adapter/mtif/train.jsonl, weight: 0.0125, independent_turn_share: 0} # such turns are answered "OK."
output_dir: runs/smolvlm-256m-adapter
seed: 0

focus_grid: 16
focus_again: crop
teacher_share: 0 # boxes teach the focus
memory_learning_rate: 0 # it stays the memory that ships, since these dialogues are too short to teach it
lora_rank: 16
lora_targets: all
save_dtype: bfloat16

max_steps: 250
per_device_train_batch_size: 16
learning_rate: 7.0e-4
module_learning_rate: 4.0e-3
weight_decay: 0.5
lr_scheduler_type: cosine
warmup_steps: 0.04
logging_steps: 10
save_steps: 50
save_total_limit: 2
