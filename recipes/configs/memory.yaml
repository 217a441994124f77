# Makes the trained memory that ships in camvr/dialogue/shipped, in about 45 minutes on one core. Those weights were trained
# without the floor that the read now has, so this gives somewhat different ones. recipes/data/chats.jsonl has 32
# model-written, model-labelled chats.
#   out=data/memory
#   for seed in 0 1 2; do camvr data build sgd --annotations sgd/train --leave_out Banks Services --seed $seed --out $out/sgd-$seed.jsonl; done
#   camvr data build persona --annotations Synthetic-Persona-Chat_valid.csv --out $out/persona.jsonl
#   camvr data build facts --chatter $out/sgd-0.jsonl --dialogues 1200 --out $out/facts.jsonl
#   camvr data build facts --chatter $out/sgd-0.jsonl --dialogues 160 --seed 1 --annotations instances_train.json --images train --out $out/albums.jsonl
#   camvr train --config recipes/configs/memory.yaml
#   cp runs/memory/camvr_config.json runs/memory/camvr_model.safetensors camvr/dialogue/shipped/
backbone: HuggingFaceTB/SmolVLM-256M-Instruct # it only counts tokens: the result serves every backbone
train_data:
  - {path: data/memory/sgd-0.jsonl, weight: 0.17}
  - {path: data/memory/sgd-1.jsonl, weight: 0.17}
  - {path: data/memory/sgd-2.jsonl, weight: 0.17}
  - {path: data/memory/persona.jsonl, weight: 0.05}
  - {path: recipes/data/chats.jsonl, weight: 0.07}
  - {path: data/memory/facts.jsonl, weight: 0.3}
  - {path: data/memory/albums.jsonl, weight: 0.07}
output_dir: runs/memory
seed: 0

answer_loss: false # every question has its depends_on
memory_from: none
use_focus: false

max_steps: 1000
per_device_train_batch_size: 4
module_learning_rate: 2.0e-3
weight_decay: 1.5 # with much less, it learns these topics and does worse on others
lr_scheduler_type: cosine
warmup_steps: 0.03
logging_steps: 100
save_steps: 500
